"""The signed tokens that travel in a message, and come back in a request."""
