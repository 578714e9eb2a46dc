"""The ensemble's forecast as one small CatBoost forest, which is what a bundle scores."""

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.cache import Arrays
from metagate.trainer.learning.forest import Columns, Forest, varies
from metagate.trainer.recipes.ensemble import Ensemble

_ROWS = 8_192  # enough, since the ensemble's output is free of noise
_FEATURES = 12


def distil(
    dataset: Dataset, window: range, ensemble: Ensemble, scale: float, seed: int, *, ships: bool
) -> Forest:
    """A forest that `ships` is always fitted anew, so that CatBoost can check its export."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(window))[:_ROWS])
    columns = dataset.columns.take(rows + window.start, axis=1)
    inputs, drift = ensemble.trusted_features(_FEATURES), scale * ensemble.predict(columns)
    examples = columns[inputs]
    if not varies(examples) or not varies(drift.astype(np.float32)):
        return Forest.constant(float(drift.mean()))
    if ships:
        return _fit(examples, inputs, drift)

    def arrays() -> Arrays:
        fields = vars(_fit(examples, inputs, drift))
        return {name: array for name, array in fields.items() if name != "source"}

    return Forest(**dataset.fit_cache.get(arrays, "forest", examples, inputs, drift))


def _fit(examples: Columns, inputs: Ints, drift: Floats) -> Forest:
    from metagate.trainer.learning.boosting import boost, quantised

    model = boost(
        quantised(examples, drift, borders=32),
        loss_function="RMSE",
        iterations=60,
        depth=4,
        learning_rate=0.3,
        bootstrap_type="No",
        random_strength=0,
    )
    return Forest.of(model, inputs)
