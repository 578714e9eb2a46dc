"""Market data: quotes and closed bars from the broker."""
