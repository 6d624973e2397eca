"""Deletes what has been retracted, erased or kept for long enough."""
