"""The processes of a running daemon, and their logs."""
