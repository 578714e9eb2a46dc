"""How often `default` is proven, with an edge and without one, and whether the verdict holds.

python -m benchmarks.verdicts [PART ...] [--first-seed N] [--count N]
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import edges
from metagate.core.timeframes import to_datetime
from metagate.data import read_bars
from metagate.trainer.learning.cache import FIT_CACHE, FitCache
from metagate.trainer.learning.fitting import out_of_sample_signals
from metagate.trainer.recipes.base import Job, Purpose
from metagate.trainer.recipes.default import Default
from metagate.trainer.validation.verdict import Judge

CLOCKS = ("new-york+7", "UTC", "Europe/London", "Europe/Berlin", "Europe/Athens")
BOOK_COSTS = {"commission_points": 7}


def out_of_sample(bars, cache=None, **costs):
    """What `train` judges: the dataset, its signals and the first bar that they trade."""
    recipe = Default()
    dataset = edges.dataset_of(bars, recipe, **costs)
    dataset.fit_cache = FitCache(cache)
    folds = recipe.folds(dataset)
    fits = recipe.fit(dataset, [Job(fold, Purpose.FOLD) for fold in folds], 0)
    signals, _ = out_of_sample_signals(dataset, folds, fits)
    dataset.fit_cache.save()
    return dataset, signals, folds[0].stop


def judged(bars, tried=1, cache=None, **costs):
    return Judge(*out_of_sample(bars, cache, **costs), tried)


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


def quoted(seed, timeframe, edge):
    """A market with true quotes, and its bars. Odd seeds have no spread column."""
    script = edges.outside("quotes")
    quotes = script.quotes(seed, CLOCKS[seed % len(CLOCKS)], edge)
    with tempfile.TemporaryDirectory() as folder:
        script.write(quotes, timeframe, file := Path(folder, f"EURUSD_{timeframe}.csv"))
        bars = read_bars(file)
    return quotes, replace(bars, spread=bars.spread * (1 - seed % 2))


def restamped(bars, zone):
    """From the usual server clock, which is seven hours ahead of New York's."""
    new_york = pd.to_datetime(bars.time - 7 * 3600, unit="s").tz_localize("America/New_York")
    time = new_york.tz_convert(zone).tz_localize(None).to_numpy().astype("datetime64[s]")
    return replace(bars, time=time.astype(np.int64))


def tally(name, judges):
    counts = Counter(judge.outcomes[-1] for judge in judges)
    outcomes = ", ".join(f"{counts[o]} {o}" for o in ("proven", "unproven", "losing"))
    print(f"{name}: of {counts.total()}, {outcomes}", flush=True)


def with_edges(seeds):
    for kind in edges.EDGES:
        tally(kind, (judged(planted(kind, seed)) for seed in seeds[:20]))


def configs_of_ten(seeds):
    """One judgement holds every weekly verdict, since later bars do not change earlier ones."""
    counts, trades = Counter(), 0
    for seed in seeds:
        record = out_of_sample(planted(edges.NULLS[seed % 3], seed))
        among_ten, alone = Judge(*record, 10), Judge(*record, 1)
        counts["among ten, in any week of the last year"] += "proven" in among_ten.outcomes[-53:]
        counts["alone, in any week of the last year"] += "proven" in alone.outcomes[-53:]
        counts["alone, in any week at all"] += "proven" in alone.outcomes
        trades += len(alone.result.trades)
    print(f"no edge, {len(seeds)} markets, {trades / len(seeds):.0f} trades each. Proven:")
    print(*(f"  {when}: {count}" for when, count in counts.items()), sep="\n", flush=True)


def flipped_files(seeds):
    files = map(edges.real, edges.LONG_FILES)
    tally("flipped", (judged(flipped(b, [seed, len(b)])) for b in files for seed in seeds[:3]))


def true_quotes(seeds):
    timeframes = list(edges.outside("quotes").TIMEFRAMES)
    markets = (quoted(seed, timeframes[seed // 2 % 4], False) for seed in seeds[:100])
    tally("true quotes, no edge", (judged(bars) for _, bars in markets))


def true_quotes_with_edge(seeds):
    judges, excess = [], []
    for seed in seeds[:20]:
        quotes, bars = quoted(seed, "H1", True)
        judges.append(judged(bars))
        trades = pd.DataFrame(judges[-1].result.rows()).query("exit_reason not in ('stop', 'end')")
        true = edges.outside("quotes").true_net_points(quotes, trades)
        excess.append(trades["net"].mean() / bars.point - true.mean())
    tally("true quotes, with the edge", judges)
    print(f"points a trade claimed above the true quotes: {min(excess):+.1f} to {max(excess):+.1f}")


def clocks(_):
    files = [*map(edges.real, edges.LONG_FILES), *map(edges.mended, edges.book_files())]
    for bars in files:
        judges = [judged(b) for b in (bars, *(restamped(bars, zone) for zone in CLOCKS[1:3]))]
        found = (f"{j.outcomes[-1]} ({len(j.result.trades)} trades)" for j in judges)
        print(f"{bars.symbol} {bars.timeframe}, {len(bars)} bars:", *found, flush=True)


def year_after(_):
    """The book as one config. Each verdict of a 1 January, and what the next year's trades made."""
    made, changes = {}, []
    for file in edges.book_files():
        judge = judged(bars := edges.mended(file), len(edges.book_files()), **BOOK_COSTS)
        proven = np.array(judge.outcomes) == "proven"
        changes.append(int(np.convolve(np.diff(proven), np.ones(25)).max()))
        scorer = edges.outside("book")
        trades = pd.DataFrame(judge.result.rows())
        net = scorer.results(scorer.read(file), trades) if len(trades) else pd.Series([], [])
        for year in range(2018, 2024):
            stop = bars.index_of(to_datetime(pd.Timestamp(year, 1, 1).timestamp()))
            own = sum(value for time, value in net.items() if time.year == year)
            made.setdefault(judge.outcome_at(stop), []).append(own)
        print(bars.symbol, f"proven in {proven.mean():.0%} of weeks", flush=True)
    print(f"the most changes of verdict in any 26 weeks: {max(changes)}")
    for outcome, nets in made.items():
        error = np.std(nets) / np.sqrt(len(nets))
        print(f"{outcome}: {len(nets)} years made {np.mean(nets):.1f} (standard error {error:.1f})")


def weekly(_):
    """Each of 26 weeks is trained and judged anew, as a user would."""
    for file in edges.book_files():
        bars = edges.mended(file)
        with tempfile.TemporaryDirectory() as folder:
            judge = partial(judged, cache=Path(folder, FIT_CACHE), **BOOK_COSTS)
            looks = judge(bars).looks[-26:]
            proven = [judge(bars[:stop]).outcomes[-1] == "proven" for stop in looks]
        print(f"{bars.symbol}: {sum(proven)} proven, {np.diff(proven).sum()} changes", flush=True)


PARTS = {
    "edges": with_edges,
    "configs": configs_of_ten,
    "flipped": flipped_files,
    "quotes": true_quotes,
    "quotes-edge": true_quotes_with_edge,
    "clocks": clocks,
    "year-after": year_after,
    "weekly": weekly,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--first-seed", type=int, default=7001)
    parser.add_argument("--count", type=int, default=200, help="the most seeds in a part")
    given = parser.parse_args()
    for part in given.parts:
        PARTS[part](range(given.first_seed, given.first_seed + given.count))


if __name__ == "__main__":
    main()
