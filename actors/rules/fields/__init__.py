"""The fields that a kind declares for its payload: their types, and checking a payload by them."""
