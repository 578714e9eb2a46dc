"""How often a scan proves a market with no edge, and how often it ranks a planted one first.

python -m benchmarks.scan_verdicts [ranking] [nulls] [--runs N] [--first-seed N]
"""

import argparse
import itertools
import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import edges
from metagate.api.training_input import load_training_data, training_input
from metagate.core.config import check_settings
from metagate.trainer.ranking import MarketScore
from metagate.trainer.validation.on_folds import judge_on_folds
from metagate.trainer.validation.verdict import Judge

NULL_TRIES, RANKED = 50, 10
SHORT_BARS = 9_600


def scores(bars, *tries):
    """As a scan scores the bars, among each of these numbers of tries. They are fitted once."""
    with TemporaryDirectory() as empty:
        settings = check_settings({"state_dir": Path(empty)}, None)
        data = load_training_data(settings, bars, None)
        found = judge_on_folds(training_input(settings, data, archived=False))
    judges = (Judge(found.dataset, found.signals, found.folds[0].stop, count) for count in tries)
    return [MarketScore.of(data.market, found._replace(judge=judge)) for judge in judges]


def markets(kinds, first_seed):
    for seed in itertools.count(first_seed):
        for kind in kinds:
            yield kind, edges.as_bars(edges.market(kind, seed))


def proven(found):
    return sum(score.verdict.outcome == "proven" for score in found)


def ranking(first_seed, nulls=27, planted=12):
    """Each planted market against every choice of nine from one pool of markets with no edge."""
    pool = itertools.islice(markets(edges.NULLS, first_seed), nulls)
    rivals, among_fifty = zip(*(scores(bars, RANKED, NULL_TRIES) for _, bars in pool), strict=True)
    print(f"{nulls} long nulls: {proven(among_fifty)} proven among {NULL_TRIES} tries", flush=True)
    firsts, found = [], []
    for kind, bars in itertools.islice(markets(edges.EDGES, first_seed), planted):
        (score,) = scores(bars, RANKED)
        beaten = sum(rival.merit < score.merit for rival in rivals)
        firsts.append(math.comb(beaten, RANKED - 1) / math.comb(nulls, RANKED - 1))
        found.append(score)
        print(f"  {kind}: {score.verdict.outcome}, beats {beaten} of {nulls}", flush=True)
    print(f"{planted} planted: first in {sum(firsts) / planted:.1%}, {proven(found)} proven")


def nulls(first_seed, runs):
    """Separate scans, of stretches that do not overlap."""
    stretches = (
        replace(bars[start : start + SHORT_BARS], symbol=kind)
        for kind, bars in markets(edges.NULLS, first_seed + 1_000)
        for start in range(0, len(bars), SHORT_BARS)
    )
    false_scans = false_alone = 0
    for run in range(1, runs + 1):
        judged = [scores(bars, NULL_TRIES, 1) for bars in itertools.islice(stretches, NULL_TRIES)]
        counted, alone = zip(*judged, strict=True)
        for score in counted:
            if score.verdict.outcome == "proven":
                print(f"  {score.symbol}:", *score.verdict.reasons[:2])
        false_scans += proven(counted) > 0
        false_alone += proven(alone) > 0
        print(
            f"{run} scans of {NULL_TRIES} nulls: {false_scans} proved something, "
            f"and {false_alone} would have without counting the tries",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["ranking", "nulls"])
    parser.add_argument("--first-seed", type=int, default=52_001)
    parser.add_argument("--runs", type=int, default=20)
    arguments = parser.parse_args()
    if "ranking" in arguments.parts:
        ranking(arguments.first_seed)
    if "nulls" in arguments.parts:
        nulls(arguments.first_seed, arguments.runs)


if __name__ == "__main__":
    main()
