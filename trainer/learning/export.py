"""Forests as one ONNX graph that gives the mean of their probabilities.

CatBoost's own export spells out every node of every tree. Oblivious trees need only one
comparison a level and one look-up a tree, which is a tenth of the size.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from metagate.core.bundle import INPUT, OUTPUT, Model
from metagate.core.errors import MetagateError
from metagate.trainer.learning.forest import Columns, Forest

TOLERANCE = 1e-5
_OPSET, _IR_VERSION = 17, 8
_CHECKED_BARS = 500


def export(forests: Sequence[Forest], columns: Columns) -> bytes:
    """The ONNX file, once it has been seen to agree with CatBoost on some of `columns`."""
    model = _graph(forests, len(columns))
    onnx.checker.check_model(model)
    content: bytes = model.SerializeToString()
    sample = columns[:, :: max(columns.shape[1] // _CHECKED_BARS, 1)]
    expected = np.mean([forest.by_catboost(sample) for forest in forests], axis=0)
    error = np.abs(Model(content).many(np.ascontiguousarray(sample.T)) - expected).max()
    if not error <= TOLERANCE:
        raise MetagateError(
            f"The exported model differs from CatBoost's by {error:.2g}, so it was not saved. "
            "Reinstall metagate, to get library versions that work together."
        )
    return content


def _graph(forests: Sequence[Forest], width: int) -> onnx.ModelProto:
    depth = max(forest.features.shape[1] for forest in forests)

    def stacked(name: str, size: int, filler: float) -> NDArray[Any]:
        parts = [getattr(forest, name) for forest in forests]
        return np.concatenate(
            [np.pad(p, ((0, 0), (0, size - p.shape[1])), constant_values=filler) for p in parts]
        )

    leaves = stacked("leaves", 2**depth, 0)
    trees = len(leaves)
    owner = np.repeat(np.arange(len(forests)), [len(forest.leaves) for forest in forests])
    constants = {
        "split_features": stacked("features", depth, 0).T.reshape(1, -1).astype(np.int32),
        "borders": stacked("borders", depth, np.inf).T.ravel(),
        "one": np.array([1]),
        "by_level": np.array([-1, depth, trees]),
        "flat": np.array([-1]),
        "by_tree": np.array([-1, trees]),
        "bit_values": (2.0 ** np.arange(depth, dtype=np.float32))[None],
        "first_leaves": np.arange(trees, dtype=np.int32) * 2**depth,
        "leaves": leaves.ravel().astype(np.float32),
        "owners": np.eye(len(forests), dtype=np.float32)[owner],
    }
    node = helper.make_node
    nodes = [
        # GatherElements is several times as fast as Gather when each item is a single number.
        node("Shape", [INPUT], ["rows"], end=1),
        node("Concat", ["rows", "one"], ["repeats"], axis=0),
        node("Tile", ["split_features", "repeats"], ["wanted"]),
        node("GatherElements", [INPUT, "wanted"], ["values"], axis=1),
        node("Greater", ["values", "borders"], ["above"]),
        node("Cast", ["above"], ["bits"], to=TensorProto.FLOAT),
        node("Reshape", ["bits", "by_level"], ["levels"]),
        node("MatMul", ["bit_values", "levels"], ["leaf_numbers"]),
        node("Cast", ["leaf_numbers"], ["whole_numbers"], to=TensorProto.INT32),
        node("Add", ["whole_numbers", "first_leaves"], ["places"]),
        node("Reshape", ["places", "flat"], ["flat_places"]),
        node("GatherElements", ["leaves", "flat_places"], ["flat_scores"]),
        node("Reshape", ["flat_scores", "by_tree"], ["scores"]),
        node("MatMul", ["scores", "owners"], ["logits"]),
        node("Sigmoid", ["logits"], ["probabilities"]),
        node("ReduceMean", ["probabilities"], [OUTPUT], axes=[1]),
    ]
    graph = helper.make_graph(
        nodes,
        "forests",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", width])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["rows", 1])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(
        graph, producer_name="metagate", opset_imports=opsets, ir_version=_IR_VERSION
    )
