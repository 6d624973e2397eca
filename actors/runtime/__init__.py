"""What the actors share: claiming, the other daemons, timers and threads."""
