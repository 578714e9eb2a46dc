"""Finds what would keep the daemon from trading, and says how to mend it."""
