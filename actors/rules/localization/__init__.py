"""A reader's language and time zone."""
