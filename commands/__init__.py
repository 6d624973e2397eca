"""The command line, the configuration and the supervision tree."""
