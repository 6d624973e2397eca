"""Notices new events, labels them from the catalog, and claims them for fan-out."""
