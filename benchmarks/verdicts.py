"""How often `default` is proven, with an edge and without one.

python -m benchmarks.verdicts [edges] [nulls] [flipped] [weekly] [--first-seed N]
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks import edges
from metagate.trainer.learning.fitting import fit_all, unseen_signals
from metagate.trainer.recipes.default import Default
from metagate.trainer.validation.verdict import fold_jobs, judge

BARS_A_WEEK = 120


def verdict(bars):
    """As `train` gives it, without the final fit that follows."""
    recipe = Default()
    history = edges.history_of(bars, recipe)
    jobs = fold_jobs(range(history.first, len(bars)), recipe)
    signals, _ = unseen_signals(history, jobs, fit_all(history, recipe, jobs, 0, None))
    return judge(history, signals, jobs[0].window.stop, 1, "")[1]


def planted(kind, seed):
    return edges.as_bars(edges.market(kind, seed)).between(None, edges.yardstick().SPLIT)


def flipped(bars, seed):
    """Each bar, with the gap before it, turned upside down or not at random."""
    sign = np.random.default_rng(seed).choice((-1, 1), len(bars))
    before = np.r_[bars.open[0], bars.close[:-1]]
    moves = sign * np.log(np.stack([bars.open, bars.high, bars.low, bars.close]) / before)
    prices = (before[0] * np.exp(moves[3].cumsum() - moves[3] + moves)).round(bars.digits)
    return replace(
        bars, open=prices[0], high=prices.max(axis=0), low=prices.min(axis=0), close=prices[3]
    )


def tally(name, markets):
    counts = Counter(verdict(bars).outcome for bars in markets)
    outcomes = ", ".join(f"{counts[o]} {o}" for o in ("proven", "unproven", "losing"))
    print(f"{name}: of {counts.total()}, {outcomes}", flush=True)


def weekly(seeds):
    ever = 0
    for seed in seeds:
        bars = edges.as_bars(edges.market("noise", seed))
        start = bars.index_of(edges.yardstick().SPLIT)
        looks = (verdict(bars[: start + week * BARS_A_WEEK]) for week in range(52))
        ever += any(look.outcome == "proven" for look in looks)
        print(f"weekly noise, up to seed {seed}: {ever} ever proven in 52 weeks", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["edges", "nulls", "flipped", "weekly"])
    parser.add_argument("--first-seed", type=int, default=3001)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + 100)
    for part, kinds, count in (("edges", edges.EDGES, 30), ("nulls", edges.NULLS, 100)):
        for kind in kinds if part in arguments.parts else ():
            tally(kind, (planted(kind, seed) for seed in seeds[:count]))
    if "flipped" in arguments.parts:
        files = map(edges.real, edges.LONG_FILES)
        tally(
            "flipped", (flipped(bars, [seed, len(bars)]) for bars in files for seed in seeds[:15])
        )
    if "weekly" in arguments.parts:
        weekly(seeds[:30])


if __name__ == "__main__":
    main()
