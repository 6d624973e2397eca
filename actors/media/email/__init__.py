"""Email, through any of the services in `providers/`."""
