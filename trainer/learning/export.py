"""A main and a meta model as ONNX graphs.

CatBoost's own export spells out every node of every tree. Oblivious trees need only one
comparison a level and one look-up a tree, which is a tenth of the size.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from metagate.core.bundle import INPUT, OUTPUT, Model
from metagate.core.errors import MetagateError
from metagate.trainer.learning.forest import Columns, Forest
from metagate.trainer.learning.models import Classifiers, DriftModel, Models
from metagate.trainer.learning.ridge import HourlyRidge

TOLERANCE = 1e-5
_OPSET, _IR_VERSION = 17, 8
_CHECKED_BARS = 500


def export(models: Models, columns: Columns) -> tuple[bytes, bytes]:
    """The main and the meta file, once they agree with CatBoost on some of `columns`."""
    if isinstance(models, Classifiers):
        graphs = _mean_probability(models.main), _mean_probability(models.meta)
    else:
        graphs = _side(models), _strength(models)
    main, meta = (graph.serialised(len(columns)) for graph in graphs)
    sample = columns[:, :: max(columns.shape[1] // _CHECKED_BARS, 1)]
    scored = [Model(file).many(np.ascontiguousarray(sample.T)) for file in (main, meta)]
    error = np.abs(np.subtract(scored, models.signals(sample, by_catboost=True))).max()
    if not error <= TOLERANCE:
        raise MetagateError(
            f"The exported model differs from CatBoost's by {error:.2g}, so it was not saved. "
            "Reinstall metagate, to get library versions that work together."
        )
    return main, meta


class _Graph:
    """Built one operator at a time. The last operator gives the output."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Returns the name of the result. An input is such a name, or else a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def serialised(self, features: int) -> bytes:
        self._nodes[-1].output[0] = OUTPUT
        graph = helper.make_graph(
            self._nodes,
            "metagate",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", features])],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["rows", 1])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(
            graph, producer_name="metagate", opset_imports=opsets, ir_version=_IR_VERSION
        )
        onnx.checker.check_model(model)
        content: bytes = model.SerializeToString()
        return content

    def _constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), f"constant_{len(self._constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _mean_probability(forests: Sequence[Forest]) -> _Graph:
    graph = _Graph()
    graph.add("ReduceMean", graph.add("Sigmoid", _logits(graph, forests)), axes=[1])
    return graph


def _side(model: DriftModel) -> _Graph:
    graph = _Graph()
    graph.add("Sigmoid", graph.add("Mul", _drift(graph, model), model.logits_per_drift))
    return graph


def _strength(model: DriftModel) -> _Graph:
    graph = _Graph()
    size = graph.add("Abs", _drift(graph, model))
    graph.add("Div", size, graph.add("Add", size, 1.0))
    return graph


def _drift(graph: _Graph, model: DriftModel) -> str:
    if isinstance(model.regressor, Forest):
        return _logits(graph, [model.regressor])
    return _weighted_sum(graph, model.regressor)


def _weighted_sum(graph: _Graph, ridge: HourlyRidge) -> str:
    add = graph.add
    values = add("Gather", INPUT, ridge.inputs, axis=1)
    clipped = add("Max", add("Min", values, ridge.limits), -ridge.limits)
    weights: str | ArrayLike = ridge.weights[0]
    if ridge.clock is not None:
        hour = add(
            "Cast", add("Gather", INPUT, np.int64(ridge.clock), axis=1), to=TensorProto.INT64
        )
        weights = add("Gather", ridge.weights, hour)
    return add("ReduceSum", add("Mul", clipped, weights), _whole(1))


def _logits(graph: _Graph, forests: Sequence[Forest]) -> str:
    """[rows, forests]"""
    add, depth = graph.add, max(forest.features.shape[1] for forest in forests)

    def stacked(name: str, size: int, filler: float) -> NDArray[Any]:
        parts = [getattr(forest, name) for forest in forests]
        return np.concatenate(
            [np.pad(p, ((0, 0), (0, size - p.shape[1])), constant_values=filler) for p in parts]
        )

    leaves = stacked("leaves", 2**depth, 0)
    trees = len(leaves)
    owner = np.repeat(np.arange(len(forests)), [len(forest.leaves) for forest in forests])
    features = stacked("features", depth, 0).T.reshape(1, -1).astype(np.int32)
    # GatherElements is several times as fast as Gather when each item is a single number.
    repeats = add("Concat", add("Shape", INPUT, end=1), _whole(1), axis=0)
    values = add("GatherElements", INPUT, add("Tile", features, repeats), axis=1)
    above = add("Greater", values, stacked("borders", depth, np.inf).T.ravel())
    bits = add("Reshape", add("Cast", above, to=TensorProto.FLOAT), _whole(-1, depth, trees))
    leaf = add("Cast", add("MatMul", 2.0 ** np.arange(depth)[None], bits), to=TensorProto.INT32)
    places = add("Add", leaf, np.arange(trees, dtype=np.int32) * 2**depth)
    scores = add("GatherElements", leaves.ravel(), add("Reshape", places, _whole(-1)))
    return add("MatMul", add("Reshape", scores, _whole(-1, trees)), np.eye(len(forests))[owner])


def _whole(*numbers: int) -> NDArray[np.int64]:
    return np.array(numbers, np.int64)
