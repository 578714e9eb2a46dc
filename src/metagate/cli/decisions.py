"""`metagate decisions`."""

from typing import Annotated, Any

from typer import Option

from metagate.cli.options import Config, From, Json, MarketName, Set, Until
from metagate.cli.output import emit, table
from metagate.core.overrides import parse_overrides

_HEADS = ("market", "bar", "direction", "gate", "needed", "decision")


def decisions(
    market: MarketName = None,
    start: From = None,
    until: Until = None,
    limit: Annotated[
        int | None,
        Option(
            "--limit",
            metavar="N",
            help="How many for each market. Default: 20, or all with --from.",
        ),
    ] = None,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Show why each bar did or did not trade, with its scores and what followed.

    Example: metagate decisions --market EURUSD_H1 --from 2026-01-05
    """
    from metagate.api.decisions import decisions

    settings = parse_overrides(overrides)
    found = decisions(
        market, start=start, until=until, limit=limit, config=config, settings=settings
    )
    text = table([_HEADS, *map(_row, found.decisions)]) if found.decisions else "No decisions."
    emit(as_json, found.summary(), text)


def _row(decision: dict[str, Any]) -> tuple[str | None, ...]:
    scores = (decision[key] for key in ("p_buy", "p_gate", "needed"))
    return (
        decision["market"],
        decision["bar_time"],
        *(None if score is None else f"{score:.3f}" for score in scores),
        f"{decision['explanation']} {decision['outcome']}",
    )
