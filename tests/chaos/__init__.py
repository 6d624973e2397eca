"""Drives real daemons with mixed traffic and faults, then audits what everybody got."""
