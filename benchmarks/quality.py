"""The share of the oracle's Sharpe ratio that each recipe earns, and what each part of it adds.

python -m benchmarks.quality [default] [article] [waits] [--first-seed N]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import metagate
from benchmarks import edges
from metagate.core.timeframes import DAY
from metagate.trainer.learning.forest import Forest, boost, quantised, sigmoid
from metagate.trainer.recipes import default
from metagate.trainer.recipes.default import Default
from metagate.trainer.recipes.ensemble import learn
from metagate.trainer.recipes.gate import Outlook, choose_rule, gate_logits


def score(table, result):
    return edges.yardstick().share_of_oracle(table, pd.DataFrame(result.rows()))


def as_shipped(table, recipe):
    """Through the exported ONNX files, as a user would."""
    bars = edges.as_bars(table)
    with tempfile.TemporaryDirectory() as models:
        metagate.train(bars, Path(models), recipe=recipe, until=edges.yardstick().SPLIT)
        return score(table, metagate.backtest(bars, Path(models)))


class OneVote(Default):
    """Only the most trusted feature or pair."""

    @staticmethod
    def learn(bins, roles, target):
        best = learn(bins, roles, target)[0]
        return [replace(best, table=best.table / best.trust)]


def without_ensemble(history, window):
    """One shallow, regularised CatBoost model, with the same features, labels and gate."""
    steps = default.label(history, window)
    pool = quantised(history.columns[:, steps.rows], steps.target, 32)
    model = boost(
        pool, loss_function="RMSE", iterations=100, depth=2, learning_rate=0.02, l2_leaf_reg=1000
    )
    drift = Forest.of(model, np.arange(len(history.columns))).logits(history.columns)
    signals = sigmoid(drift), sigmoid(gate_logits(drift))
    outlook = Outlook.of(steps.rows, drift[steps.rows], steps.moves, steps.risk)
    seen = tuple(values[window.start : window.stop] for values in signals)
    return choose_rule(history, window, seen, outlook), *signals


def ablations(table):
    history = edges.history_of(edges.as_bars(table), Default())
    window = range(history.first, history.bars.index_of(edges.yardstick().SPLIT))
    whole, single = (
        recipe.candidate(history, window, np.random.default_rng([0, 0]))
        for recipe in (Default(), OneVote())
    )
    p_buy, _ = whole.signals(history.columns)
    variants = {
        "one vote": (single.rule, *single.signals(history.columns)),
        "no ensemble": without_ensemble(history, window),
        "no gate": (whole.rule, p_buy, np.ones(len(p_buy))),
    }
    return {
        name: score(table, history.tester.run(*variant, window.stop))
        for name, variant in variants.items()
    }


def waits(name):
    """Trading days from each bar to the first order of a flat account, on unseen bars."""
    recipe = Default()
    history = edges.history_of(edges.real(name), recipe)
    day = np.unique(history.bars.time // DAY, return_inverse=True)[1]
    found = []
    for stop in range(2_000, len(day) - 6_000, 6_000):
        fit = recipe.candidate(history, range(history.first, stop), np.random.default_rng([0, 0]))
        fills, _ = history.steps(range(stop - 1, stop + 6_000))
        opens = fills[fit.signals(history.columns[:, fills - 1])[1] >= fit.rule.enter_gate]
        found.append(day[np.r_[opens, fills[-1]][np.searchsorted(opens, fills)]] - day[fills])
    days = np.concatenate(found)
    return f"{name}: {(days < 10).mean():.2%} of starts within ten days, the longest {days.max()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["default", "article", "waits"])
    parser.add_argument("--first-seed", type=int, default=1001)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + 5)
    for kind in (*edges.EDGES, *edges.OWN_KINDS) if "default" in arguments.parts else ():
        tables = (edges.market(kind, seed) for seed in seeds)
        scores = pd.DataFrame({"default": as_shipped(t, "default")} | ablations(t) for t in tables)
        means = ", ".join(f"{name} {mean:.3f}" for name, mean in scores.mean().items())
        print(f"{kind}: {means}; worst seed {scores['default'].min():.2f}", flush=True)
    for kind in edges.EDGES if "article" in arguments.parts else ():
        scores = [as_shipped(edges.market(kind, seed), "article") for seed in (1, 2)]
        print(f"{kind}: article {np.mean(scores):.3f}", flush=True)
    for name in edges.LONG_FILES if "waits" in arguments.parts else ():
        print(waits(name), flush=True)


if __name__ == "__main__":
    main()
