"""What `explain`, `doctor`, the lists and the console read. Nothing here writes."""
