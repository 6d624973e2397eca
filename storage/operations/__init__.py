"""What an operator does to queued work: retrying, cancelling and reviving."""
