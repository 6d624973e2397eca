"""Housekeeping: stale claims, erasure, held notifications and retention."""
