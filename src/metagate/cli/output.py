"""What a command prints: one JSON object, or plain text. Nothing in it is read as markup."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from metagate.core.manifest import Verdict
    from metagate.trainer.backtest.results import Result


def emit(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    typer.echo(json.dumps(_plain(result), allow_nan=False) if as_json else text)


def remark(text: str) -> None:
    """Beside the result, so never on stdout."""
    typer.echo(text, err=True)


def table(rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. Importing rich for this would cost `status` a tenth of a second."""
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def figures_table(summary: dict[str, Any], result: "Result") -> str:
    """Price moves are shown in points, as costs are. Lists and tables are told elsewhere."""
    point, units = result.bars.point, summary["units"]

    def shown(key: str, value: Any) -> Any:
        if value is None or key not in units:
            return ratio(key, value)
        if units[key] == "price units":
            return points(value, point)
        if key == "volume":
            return f"{value:g} lots of {summary['contract_size']:,g} units"
        return money(value, units[key])

    figures = {
        key: shown(key, value)
        for key, value in summary.items()
        if not isinstance(value, list | dict) and key not in ("currency", "contract_size")
    }
    figures["costs"] = result.costs.in_words(point)
    return table((key.replace("_", " "), value) for key, value in figures.items())


def ratio(key: str, value: Any) -> Any:
    """A win rate, a Sharpe ratio or a profit factor as traders write it. Others are unchanged."""
    if value is None or not key.endswith(("win_rate", "sharpe", "profit_factor")):
        return value
    return f"{value:.1%}" if key.endswith("win_rate") else f"{value:.2f}"


def points(amount: float, point: float) -> str:
    return f"{amount / point:,.1f} points"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(amount: float, currency: str) -> str:
    return f"{amount:,.2f} {currency}"


def verdict_lines(verdict: "Verdict") -> list[str]:
    return [f"Verdict: {verdict.outcome}", *(f"  {reason}" for reason in verdict.reasons)]


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Only on a terminal. It appears with the first progress, so a refusal is printed alone."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda _share: None
        return
    with ExitStack() as stack:

        @cache
        def started() -> Callable[[float], None]:
            from rich.console import Console  # slow to import, and `backtest` shows no progress
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), refresh_per_second=4))
            task = bar.add_task(title, total=1)
            return lambda share: bar.update(task, completed=share)

        yield lambda share: started()(share)
        if started.cache_info().currsize:  # the last step of the work reports nothing
            started()(1)


def _plain(value: Any) -> Any:
    """JSON has no NaN, infinity, date or path."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case datetime():
            return value.isoformat()
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)
