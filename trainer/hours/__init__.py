"""Finds a market's own clock and its thin times from its bars."""
