"""What a fit relies on, and how its candidates compare."""

import numpy as np

from metagate.trainer.dataset import Dataset
from metagate.trainer.recipes.base import Fit, equity, straightness
from metagate.trainer.validation.evidence import Curves, Findings

_CURVE_POINTS = 400


def describe(history: Dataset, window: range, fit: Fit) -> Findings:
    names = history.features.names
    shares = np.zeros(len(names))
    for forest in (*fit.main, *fit.meta):
        shares[forest.inputs] += forest.importance / (forest.importance.sum() or 1)
    shares /= shares.sum() or 1

    points = np.unique(np.linspace(0, len(window) - 2, _CURVE_POINTS).astype(int))
    curves, ranks = [], []
    for signals in fit.rivals():
        curve = equity(history, window, fit.rule, signals)
        curves.append(curve[points].tolist())
        ranks.append(straightness(curve))
    return Findings(
        importance={names[n]: shares[n] for n in np.argsort(-shares, kind="stable")},
        kept=dict(fit.kept),
        curves=Curves(
            times=history.bars.time[window.start + 1 + points].tolist(),
            candidates=curves[:-1],
            best=int(np.argmax(ranks[:-1])),
            mean=curves[-1],
        ),
    )
