"""Supervised Trio actors and their runtime. Nothing here knows of notifications."""
