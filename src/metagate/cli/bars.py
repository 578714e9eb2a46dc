"""`metagate bars`: what was read."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from metagate.cli.options import Config, Json, MarketName, Set, Symbol
from metagate.cli.output import emit, table
from metagate.core.overrides import parse_overrides


def bars(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A file of bars, unless you give --market.")
    ] = None,
    market: MarketName = None,
    symbol: Symbol = None,
    config: Config = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Show what a file of bars holds: span, timeframe, gaps, spreads and oddities.

    Example: metagate bars EURUSD_H1.csv
    """
    from metagate.api.bars import describe_bars

    quality = describe_bars(
        file, symbol=symbol, market=market, config=config, settings=parse_overrides(overrides)
    )
    read, spreads, result = quality.bars, quality.spreads, quality.summary()
    spread = spreads.median and f"median {spreads.median:g}, largest {spreads.largest} points"
    rows = [
        ("Symbol", read.symbol or "not named; give --symbol"),
        ("Bars", f"{len(read):,} of {read.timeframe}, {read.digits} digits, {read.clock} time"),
        ("First", f"{result['first_time']}, close {read.close[0]}"),
        ("Last", f"{result['last_time']}, close {read.close[-1]}"),
        ("Spread", spread or "not recorded"),
        ("Gaps", f"{len(quality.gaps):,}, not counting weekends and daily breaks"),
        *(
            ("", f"{gap.hours:g} h from {gap.after} to {gap.before}")
            for gap in quality.longest_gaps
        ),
        *(("Note", oddity) for oddity in quality.oddities),
    ]
    emit(as_json, result, table(rows))
