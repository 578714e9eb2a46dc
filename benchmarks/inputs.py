"""Generated bars and bundles trained on them, made once for each run of the benchmarks."""

import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

import metagate
from benchmarks import plain
from metagate.core.bundle import Bundle
from metagate.core.registry import MAIN, META, ModelRegistry
from metagate.simulator.markets import generate, write_export

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)
SIZES = (3_000, 57_000, 3_000_000)


@cache
def bars(count):
    timeframe = "M1" if count > 10**6 else "H1"
    return generate(count, seed=count, edge=0.3, timeframe=timeframe, spread_points=4)


@cache
def bars_file(count):
    made = bars(count)
    return write_export(made, SCRATCH / f"{made.symbol}_{made.timeframe}_{count}.csv")


@cache
def models(recipe, timeframe="H1"):
    """Trained on other bars than any that are tested, and earlier ones."""
    end = pd.Timestamp("2015-01-01").to_pydatetime()
    history = generate(43_000, seed=1, edge=0.3, timeframe=timeframe, spread_points=4, end=end)
    metagate.train(history, SCRATCH / recipe, recipe=recipe)
    return SCRATCH / recipe


def bundle(recipe):
    registry = ModelRegistry(models(recipe) / "EURUSD_H1")
    return Bundle.load(registry, registry.resolve(None))


@cache
def plain_pair():
    pair = plain.fit_pair(pd.Series(bars(57_000).close[:20_000]))
    for name, model in zip(("main", "meta"), pair, strict=True):
        model.save_model(SCRATCH / f"{name}.cbm")
    return pair


def copy_bundle(recipe, symbol, folder):
    """Makes the recipe's bundle the current one of another H1 market."""
    source = ModelRegistry(models(recipe) / "EURUSD_H1")
    manifest, target = source.manifest(source.resolve(None)), ModelRegistry(folder / f"{symbol}_H1")
    files = {name: source.model(manifest, name) for name in (MAIN, META)}
    target.offer(target.add(manifest.model_copy(update={"symbol": symbol}), files).id)
