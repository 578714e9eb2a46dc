"""Walk-forward results of both recipes on the long real files, as a Markdown table.

python -m benchmarks.real_markets
"""

from datetime import timedelta

import metagate
from benchmarks import edges
from benchmarks.book import COSTS
from metagate.core.timeframes import HOUR, to_datetime

FIRST_BAR = 20_000
ARTICLE_BARS = 12_480  # between two trainings, which is two years of H1; it is too slow for more


def walked(bars, recipe):
    slow = timedelta(hours=ARTICLE_BARS * 7 / 5 * bars.timeframe.seconds / HOUR)
    return metagate.walk_forward(
        bars,
        recipe=recipe,
        start=to_datetime(bars.time[FIRST_BAR]),
        every=slow if recipe == "article" else None,
        settings=COSTS | {"training.article.candidates": 4},
    ).verdict


def main():
    print(
        "| File | Recipe | Trades | Net, in points | Sharpe | Verdict |\n|---|---|--:|--:|--:|---|"
    )
    for name in edges.LONG_FILES:
        bars = edges.real(name)
        for recipe in ("default", "article"):
            verdict = walked(bars, recipe)
            trades, net, sharpe = (verdict.unseen[key] for key in ("trades", "net", "sharpe"))
            figures = f"{trades:,} | {net / bars.point:,.0f} | {sharpe or 0:.2f}"
            print(f"| {name} | `{recipe}` | {figures} | {verdict.outcome} |", flush=True)


if __name__ == "__main__":
    main()
