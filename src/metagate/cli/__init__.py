"""One module for each command or family of commands. Heavy imports stay inside functions."""
