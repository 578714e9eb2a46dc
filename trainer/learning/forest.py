"""CatBoost's oblivious trees as plain arrays, which are quick to score and small to export."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Floats

if TYPE_CHECKING:
    from catboost import CatBoost

#: One row a feature and one column a bar: the transpose of what the ONNX models take.
Columns = NDArray[np.float32]

_CHUNK_BARS = 65_536


@dataclass(frozen=True, eq=False)
class Forest:
    """Bit `level` of a tree's leaf is whether that level's feature is above its border."""

    features: NDArray[np.intp]  # [trees, depth]
    borders: NDArray[np.float32]  # [trees, depth]
    leaves: Floats  # [trees, 2 ** depth], in logits
    importance: Floats  # of each of the `inputs`
    inputs: NDArray[np.intp]  # the features that `source` was fitted on
    source: "CatBoost | None" = None  # None for a constant, and for a forest from the cache

    @classmethod
    def constant(cls, logit: float) -> Self:
        nothing, never = np.zeros((1, 1), np.intp), np.full((1, 1), np.inf, np.float32)
        return cls(nothing, never, np.full((1, 2), logit, float), np.zeros(1), nothing[0])

    @classmethod
    def of(cls, model: "CatBoost", inputs: NDArray[np.intp]) -> Self:
        # On Windows, a process that starts just now can inherit the open file and keep it alive.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, "model.json")
            model.save_model(str(path), format="json")
            trees = json.loads(path.read_bytes())["oblivious_trees"]
        depth = max(1, *(len(tree["splits"] or ()) for tree in trees))
        features = np.zeros((len(trees), depth), np.intp)
        borders = np.full((len(trees), depth), np.inf, np.float32)
        leaves, weights = np.zeros((2, len(trees), 2**depth))
        for n, tree in enumerate(trees):
            for level, split in enumerate(tree["splits"] or ()):
                features[n, level], borders[n, level] = (
                    split["float_feature_index"],
                    split["border"],
                )
            size = len(tree["leaf_values"])
            leaves[n, :size], weights[n, :size] = tree["leaf_values"], tree["leaf_weights"]
        scale, bias = model.get_scale_and_bias()
        leaves *= scale
        leaves[0] += bias
        importance = np.bincount(features.ravel(), _gains(leaves, weights).ravel(), len(inputs))
        return cls(inputs[features], borders, leaves, importance.astype(float), inputs, model)

    def stages(self, columns: Columns) -> Iterator[Floats]:
        """The logits after each further tree. The same array is yielded each time."""
        logits = np.zeros(columns.shape[1])
        for features, borders, leaves in zip(self.features, self.borders, self.leaves, strict=True):
            leaf = np.zeros(len(logits), np.uint8)
            for feature, border in zip(features[::-1], borders[::-1], strict=True):
                leaf += leaf
                leaf += (columns[feature] > border).view(np.uint8)
            logits += leaves.take(leaf)
            yield logits

    def logits(self, columns: Columns, *, by_catboost: bool = False) -> Floats:
        """`by_catboost` asks CatBoost itself, which is slower, to check an export against."""
        if by_catboost and self.source is not None:
            logits: Floats = self.source.predict(columns[self.inputs].T, thread_count=1)
            return logits
        starts = range(0, columns.shape[1], _CHUNK_BARS)
        return np.concatenate(
            [list(self.stages(columns[:, start : start + _CHUNK_BARS]))[-1] for start in starts]
        )


def varies(columns: NDArray[Any]) -> bool:
    """CatBoost refuses a constant target, and features that are all constant."""
    return bool((columns != columns[..., :1]).any())


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _gains(leaves: Floats, weights: Floats) -> Floats:
    """[trees, depth]: the variance of the prediction that each split accounts for."""
    gains = []
    for level in range(leaves.shape[1].bit_length() - 1):
        value, weight = (part.reshape(len(leaves), -1, 2, 2**level) for part in (leaves, weights))
        balance = weight.prod(axis=2) / np.maximum(weight.sum(axis=2), 1)
        gains.append((balance * (value[:, :, 1] - value[:, :, 0]) ** 2).sum(axis=(1, 2)))
    return np.stack(gains, axis=1)
