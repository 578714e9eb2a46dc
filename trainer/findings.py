"""What a fit relies on, and how its candidates compare."""

import numpy as np

from trainer.evidence import Curves, Findings
from trainer.history import History
from trainer.recipes.base import Fit, equity

_CURVE_POINTS = 400


def describe(history: History, window: range, fit: Fit) -> Findings:
    names = history.features.names
    shares = np.zeros(len(names))
    for forest in (*fit.main, *fit.meta):
        shares[forest.inputs] += forest.importance / (forest.importance.sum() or 1)
    shares /= shares.sum() or 1

    points = np.unique(np.linspace(0, len(window) - 2, _CURVE_POINTS).astype(int))
    curves, total = [], np.zeros((2, len(window)))
    for signals in fit.rivals():
        curves.append(equity(history, window, signals)[points].tolist())
        total += signals
    p_buy, p_gate = total / len(curves)
    return Findings(
        importance={names[n]: shares[n] for n in np.argsort(-shares, kind="stable")},
        kept=dict(fit.kept),
        curves=Curves(
            times=history.bars.time[window.start + 1 + points].tolist(),
            candidates=curves,
            best=0,
            mean=equity(history, window, (p_buy, p_gate))[points].tolist(),
        ),
    )
