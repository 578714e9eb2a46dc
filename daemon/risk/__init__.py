"""Pre-trade checks, loss limits and performance drift."""
