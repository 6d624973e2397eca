"""The queue of deliveries, and what is kept about their sending."""
