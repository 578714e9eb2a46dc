"""The trainings behind a verdict or a walk-forward, and what each went on to make."""

from typing import Any, NamedTuple, Self

from metagate.trainer.backtest.results import Result
from metagate.trainer.report.trades import entered_in
from metagate.trainer.validation.evidence import Evidence


class FittedWindow(NamedTuple):
    """The ranges count bars."""

    trained: range
    traded: range
    verdict: str


class Walk(NamedTuple):
    """The settings and the training windows of one market's walk-forward."""

    settings: dict[str, Any]
    windows: list[FittedWindow]

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        fits = evidence.windows
        ends = [*(fit.stop for fit in fits[1:]), len(evidence.tester.bars)]
        windows = [
            FittedWindow(fit, range(fit.stop, end), outcome)
            for fit, end, outcome in zip(fits, ends, evidence.outcomes, strict=True)
        ]
        return cls(evidence.settings, windows)


def window_rows(result: Result, windows: list[FittedWindow]) -> list[dict[str, Any]]:
    time, rows = result.bars.time, []
    for trained, traded, verdict in windows:
        if traded:
            nets = entered_in(result, traded)["net"] / result.bars.point
            dates = {
                "trained_from": time[trained[0]],
                "from": time[traded[0]],
                "to": time[traded[-1]],
            }
            rows.append(dates | {"trades": len(nets), "net": float(nets.sum()), "verdict": verdict})
    return rows
