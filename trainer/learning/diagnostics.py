"""What a fit relies on, and how its candidates compare."""

import numpy as np

from metagate.trainer.dataset import Dataset
from metagate.trainer.recipes.base import Fit, equity, straightness
from metagate.trainer.validation.evidence import Curves, Findings

_CURVE_POINTS = 400


def describe(dataset: Dataset, window: range, fit: Fit) -> Findings:
    names = dataset.features.names
    shares = fit.models.importance(len(names))
    shares /= shares.sum() or 1

    points = np.unique(np.linspace(0, len(window) - 2, _CURVE_POINTS).astype(int))
    curves, ranks = [], []
    for signals in fit.rivals():
        curve = equity(dataset, window, fit.rule, signals)
        curves.append(curve[points].tolist())
        ranks.append(straightness(curve))
    return Findings(
        importance={names[n]: shares[n] for n in np.argsort(-shares, kind="stable")},
        kept=dict(fit.kept()),
        curves=Curves(
            times=dataset.bars.time[window.start + 1 + points].tolist(),
            candidates=curves[:-1],
            best=int(np.argmax(ranks[:-1])),
            mean=curves[-1],
        ),
    )
