"""`metagate bars`: what was read."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from metagate.cli.options import Config, Json, MarketName, Set, Symbol
from metagate.cli.output import emit, table

_GAPS_SHOWN = 5


def bars(
    file: Annotated[Path | None, Argument(metavar="FILE", help="Or give --market.")] = None,
    market: MarketName = None,
    symbol: Symbol = None,
    config: Config = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Show what a file of bars holds: span, timeframe, gaps, spreads and oddities.

    Example: metagate bars EURUSD_H1.csv
    """
    from metagate.api.source import open_source
    from metagate.core.config import load_settings
    from metagate.core.errors import InputError
    from metagate.core.timeframes import to_iso
    from metagate.data.oddities import describe_spreads, find_gaps, find_oddities

    settings = load_settings(config, overrides or ())
    if not (file or market or len(settings.markets) == 1):
        raise InputError("Name a file, like `metagate bars EURUSD_H1.csv`, or give --market NAME.")
    source = open_source(settings, bars=file, market=market, symbol=symbol, quiet=True)
    read = source.bars
    gaps, spreads = find_gaps(read), describe_spreads(read)
    oddities = [*source.notes, *find_oddities(read)]
    result = {
        "symbol": read.symbol or None,
        "timeframe": read.timeframe,
        "rows": len(read),
        "first_time": to_iso(read.time[0]),
        "last_time": to_iso(read.time[-1]),
        "first_close": read.close[0],
        "last_close": read.close[-1],
        "digits": read.digits,
        "clock": read.clock,
        "spread_points": spreads._asdict(),
        "gaps": len(gaps),
        "longest_gaps": [gap._asdict() for gap in gaps[:_GAPS_SHOWN]],
        "oddities": oddities,
    }
    spread = spreads.median and f"median {spreads.median:g}, largest {spreads.largest} points"
    rows = [
        ("Symbol", read.symbol or "not named; give --symbol"),
        ("Bars", f"{len(read):,} of {read.timeframe}, {read.digits} digits, {read.clock} time"),
        ("First", f"{result['first_time']}, close {read.close[0]}"),
        ("Last", f"{result['last_time']}, close {read.close[-1]}"),
        ("Spread", spread or "not recorded"),
        ("Gaps", f"{len(gaps):,}, not counting weekends and daily breaks"),
        *(("", f"{gap.hours:g} h from {gap.after} to {gap.before}") for gap in gaps[:_GAPS_SHOWN]),
        *(("Note", oddity) for oddity in oddities),
    ]
    emit(as_json, result, table(rows))
