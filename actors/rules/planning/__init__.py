"""Applies a kind from the catalog to an event's payload."""
