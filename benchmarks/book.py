"""Fourteen real FX pairs as one book, walked forward from 2018, beside a plain ridge regression.

python -m benchmarks.book [RECIPE ...] [--set KEY=VALUE ...]
"""

import argparse
import tempfile
from datetime import timedelta
from pathlib import Path

import metagate
from benchmarks import edges
from metagate.core.overrides import parse_overrides

START = "2018-01-01"
WEEKS = {"default": 13, "article": 104, "article-fast": 52}  # `article` is too slow for more
COSTS = {"costs.commission_points": 7}


def write_trades(recipe, file, trades, settings):
    scorer = edges.outside("book")
    if recipe == "baseline":
        scorer.baseline(scorer.read(file), START).to_csv(trades, index=False)
    else:
        every = timedelta(weeks=WEEKS[recipe])
        metagate.walk_forward(
            file, recipe=recipe, start=START, every=every, growing=True, trades=trades,
            settings=COSTS | settings,
        )  # fmt: skip


def score(files, trades):
    with tempfile.TemporaryDirectory() as bars:
        for file in files:
            Path(bars, file.name).symlink_to(file)
        return edges.outside("book").score(Path(bars), trades, START)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["baseline", "default", "article"])
    parser.add_argument("--set", action="append", default=[])
    given, files = parser.parse_args(), edges.book_files()
    parts = {"all 14": files, "design half": files[::2], "other half": files[1::2]}
    for recipe in given.recipes:
        with tempfile.TemporaryDirectory() as trades:
            for file in files:
                write_trades(recipe, file, Path(trades, file.name), parse_overrides(given.set))
            for name, part in parts.items():
                print(f"{recipe}, {name}: {score(part, Path(trades))}", flush=True)


if __name__ == "__main__":
    main()
