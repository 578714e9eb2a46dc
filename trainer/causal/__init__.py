"""Causal estimators. `inference` and `folds` need numpy alone, so nothing is imported here."""
