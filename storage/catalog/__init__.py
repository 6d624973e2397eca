"""Where the catalog meets the database: its stored kinds, and the work that waits for it."""
