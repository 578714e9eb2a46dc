"""Bundles with tiny hand-made models, for tests that need no training."""

from datetime import UTC, datetime
from itertools import count

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from metagate.core.bundle import INPUT, OUTPUT
from metagate.core.costs import Costs
from metagate.core.manifest import FeatureSpec, Manifest, Verdict
from metagate.core.registry import MAIN, META
from metagate.core.rule import Rule

RULE = Rule(stay_gate=0.3, reverse=True, stop_multiple=12.0)
_numbers = count(1)


def logistic_model(weights=(0.0, 0.0), bias=0.0):
    """Of the gaps from the close to its means of 3 and 20 bars, and any features after them."""
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", [INPUT, "weights", "bias"], ["score"]),
            helper.make_node("Sigmoid", ["score"], [OUTPUT]),
        ],
        "logistic",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [None, len(weights)])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [None, 1])],
        [
            numpy_helper.from_array(np.array(weights, np.float32)[:, None], "weights"),
            numpy_helper.from_array(np.array([bias], np.float32), "bias"),
        ],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


ALWAYS, NEVER = logistic_model(bias=5.0), logistic_model(bias=-5.0)


def manifest(last_bar, *, outcome="unproven", expected=None, digits=5, **fields):
    defaults = {
        "id": f"bundle-{next(_numbers):06}",
        "created": datetime.now(UTC),
        "symbol": "EURUSD",
        "timeframe": "H1",
        "clock": "server",
        "first_bar": datetime(2000, 1, 1),
        "last_bar": last_bar,
        "bars": 2_000,
        "recipe": "default",
        "seed": 0,
        "settings": {},
        "features": FeatureSpec(families={"mean_gap": (3, 20)}, digits=digits),
        "rule": RULE,
        "costs": Costs(10 * 10.0**-digits),
        "verdict": Verdict(outcome=outcome, reasons=["Made for a test."], expected=expected),
        "libraries": {},
    }
    return Manifest(**defaults | fields)


def write_bundle(store, last_bar, *, main=ALWAYS, meta=ALWAYS, promote=True, **fields):
    """By default it always buys. Returns its ID."""
    written = store.add(manifest(last_bar, **fields), {MAIN: main, META: meta})
    if promote:
        store.offer(written.id)
    return written.id
