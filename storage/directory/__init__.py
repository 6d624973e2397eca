"""What the application and its users have said about people and workspaces."""
