"""Stand-ins for texts, chat services and webhooks."""
