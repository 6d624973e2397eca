"""Answers that people send to mail which has `replies = true`."""
