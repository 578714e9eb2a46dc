"""From a target position to the orders that reach it."""
