"""The share of the oracle's Sharpe ratio that a recipe earns on planted edges.

python -m benchmarks.quality [KIND ...] [--recipe NAME] [--first-seed N] [--count N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import metagate
from benchmarks import edges


def score(table, recipe):
    """Through the exported ONNX files, as a user would. With it comes the verdict."""
    bars, yardstick = edges.as_bars(table), edges.yardstick()
    with tempfile.TemporaryDirectory() as models:
        trained = metagate.train(bars, Path(models), recipe=recipe, until=yardstick.SPLIT)
        trades = pd.DataFrame(metagate.backtest(bars, Path(models)).rows())
    share = yardstick.share_of_oracle(table, trades) if len(trades) else 0.0
    return share, trained.manifest.verdict.outcome == "proven"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=[*edges.EDGES, *edges.OWN_KINDS])
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--first-seed", type=int, default=8001)
    parser.add_argument("--count", type=int, default=5)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.count)
    for kind in given.kinds:
        shares, proven = np.array([score(edges.market(kind, s), given.recipe) for s in seeds]).T
        print(
            f"{kind}: {shares.mean():.3f}, worst seed {shares.min():.2f}, "
            f"{proven.sum():.0f} of {len(seeds)} proven; each {shares.round(2)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
