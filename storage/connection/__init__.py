"""Reaching PostgreSQL: the pool, the private cluster, and migrating."""
