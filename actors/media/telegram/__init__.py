"""Telegram: a message from the bot to a chat."""
