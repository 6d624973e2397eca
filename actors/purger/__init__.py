"""Erasure, after the application has asked for it."""
