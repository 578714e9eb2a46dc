"""Seeded rules and signals, for tests that compare two ways to trade them."""

import numpy as np

from metagate.core.rule import Rule


def random_rule(random):
    """Each of its options is off about half of the time."""
    options = {
        "stay_gate": 0.1,
        "max_age_bars": 7,
        "reverse": True,
        "stop_multiple": 1.5,
        "take_profit_multiple": 2.5,
        "pause_until": 7_200,
        "cost_weight": 2.0,
        "entry_from": 21_600,
        "close_at_session_end": True,
    }
    rare = {"only_side": -1, "trailing_multiple": 2.0, "break_even_multiple": 1.0}
    chosen = {name: value for name, value in options.items() if random.random() < 0.5}
    chosen |= {name: value for name, value in rare.items() if random.random() < 0.15}
    return Rule(enter_gate=0.35, turn_gate=0.2, **chosen)


def random_signals(random, count):
    """Probabilities that drift, as a model's do. A few are missing."""
    drift = np.convolve(random.standard_normal(count), np.ones(12) / 4, "same")
    signals = np.array([1 / (1 + np.exp(-drift)), np.abs(drift) / (1 + np.abs(drift))])
    signals[random.random(signals.shape) < 0.01] = np.nan
    return tuple(signals)
