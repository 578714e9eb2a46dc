"""Pre-trade checks, risk exits, loss limits and performance drift."""
