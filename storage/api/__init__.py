"""What the HTTP API reads and calls."""
