"""Recipes, export, the tester, verdicts and reports."""
