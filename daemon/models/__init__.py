"""Which bundle may go live, loading it, and retraining."""
