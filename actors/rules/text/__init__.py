"""The text of messages and reports."""
