"""Who is notified, by which medium, and when."""
