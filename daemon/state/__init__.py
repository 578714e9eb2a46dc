"""What the daemon stores, and where."""
