"""Walk-forward results of both recipes on the long real files, as a Markdown table.

python -m benchmarks.real_markets [RECIPE ...]
"""

import sys
from datetime import timedelta

import metagate
from benchmarks import edges
from metagate.core.timeframes import to_datetime

WINDOW_BARS = 20_000
WEEKS = {"default": 4, "article": 78}  # `article` takes too long to retrain often


def main(recipes):
    print("| File | Recipe | Trainings | Spread | Trades | Net | Sharpe | Timing t | Verdict |")
    print("|---|---|--:|--:|--:|--:|--:|--:|---|")
    for name in edges.LONG_FILES:
        bars = edges.real(name)
        for recipe in recipes:
            evidence = metagate.walk_forward(
                bars,
                recipe=recipe,
                start=to_datetime(bars.time[WINDOW_BARS]),
                every=timedelta(weeks=WEEKS[recipe]) * min(bars.timeframe.seconds / 3600, 1),
                settings={"training.history_bars": WINDOW_BARS},
            )
            verdict, unseen = evidence.verdict, evidence.verdict.unseen
            cells = (
                name,
                f"`{recipe}`",
                len(evidence.windows),
                round(evidence.result.costs.spread_floor / bars.point),
                f"{unseen['trades']:,}",
                f"{unseen['net'] / bars.point:,.0f}",
                f"{unseen['sharpe']:.2f}",
                f"{verdict.effect.t:.1f}" if verdict.effect else "",
                verdict.outcome,
            )
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or WEEKS)
