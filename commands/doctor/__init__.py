"""`tocsin doctor`: checks of the configuration, of the database, and of what is stored in it."""
