"""Reads an email that someone has sent in reply."""
