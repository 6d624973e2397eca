"""Stand-ins for the push services."""
