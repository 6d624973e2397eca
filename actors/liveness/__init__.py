"""The actors by which daemons know which of them are alive."""
