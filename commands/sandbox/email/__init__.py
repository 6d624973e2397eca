"""Stand-ins for the email providers."""
