"""What a command or a call does."""
