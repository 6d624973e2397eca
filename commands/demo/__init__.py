"""`tocsin demo`. It plays the application: `chat.py` is all that one has to write."""
