"""Loading bundles, the real-money gate and retraining."""
