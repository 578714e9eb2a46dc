"""All that a command does, callable from Python."""
