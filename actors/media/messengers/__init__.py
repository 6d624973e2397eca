"""What Slack and Telegram share: a direct message for each inbox row, which is kept true."""
