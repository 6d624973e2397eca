"""The HTTP API: events from servers, inboxes for browsers, and links in email."""
