"""Makes an email's content: its parts, its layout and its files."""
