"""The report of a scan."""

from metagate.html import render
from metagate.html.charts import PALETTE, Series, plot
from metagate.trainer.ranking import Ranking


def scan_report(ranking: Ranking) -> str:
    best = ranking.results[: len(PALETTE)]
    curves = [
        Series(f"{rank}. {score.market}", score.times, score.equity_points, colour)
        for rank, (score, colour) in enumerate(zip(best, PALETTE, strict=False), 1)
        if score.verdict.unseen["trades"]
    ]
    return render(
        __package__,
        "scan.html",
        ranking=ranking,
        results=[score.summary() for score in ranking.results],
        equity=curves and plot(curves, "equity after costs, in points", tall=True),
    )
