"""What training and trading must agree on: bars, features, the rule, bundles, settings."""
