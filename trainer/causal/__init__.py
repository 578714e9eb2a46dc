"""Causal effects from a table.

effect.py is the entry. It turns the table into a study (study.py, clusters.py), predicts outcome
and treatment out of fold (crossfit.py), applies one of methods.py, and checks overlap and balance.
"""
