"""The broker boundary: typed records, and the adapters that give them."""
