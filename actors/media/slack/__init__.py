"""Slack: a direct message from an app to a member."""
