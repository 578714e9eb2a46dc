"""Fitting CatBoost models and exporting them."""
