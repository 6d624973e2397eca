"""What an email envelope says besides its text."""
