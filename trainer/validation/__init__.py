"""Out-of-sample tests, and the verdict on them."""
