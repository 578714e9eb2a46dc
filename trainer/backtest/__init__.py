"""The fast tester and its results."""
