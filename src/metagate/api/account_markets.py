"""Finds the markets of an account: several files, a folder, or those of the config."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias, cast

from metagate.api.arguments import BarsInput, File, bar_files
from metagate.api.market_data import MarketData
from metagate.api.notes import note
from metagate.api.registries import same_symbol
from metagate.api.valuation import Valuer
from metagate.core.bars import Bars
from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.overrides import Overrides
from metagate.core.resampling import can_build
from metagate.core.settings import Market, Settings

AccountBars: TypeAlias = "BarsInput | Sequence[BarsInput] | None"
#: `load_market_data`, with all but `bars`, `market` and `as_written` filled in.
Load: TypeAlias = "partial[MarketData]"


def means_account(
    bars: AccountBars,
    market: str | None,
    config: File | None,
    settings: Overrides | None,
    *,
    balance: float | None,
    real: bool,
    drawdown: str | None,
) -> bool:
    """Do a command's options ask for the test of an account, rather than of one market?"""
    if real or balance is not None or drawdown is not None:
        return True
    given = _listed(bars)
    if not given:
        return not market and len(load_config(config, settings).settings.markets) > 1
    return len(given) > 1 or _is_folder(given[0])


def load_markets(
    settings: Settings, bars: AccountBars, market: str | None, load: Load
) -> list[MarketData]:
    """Each of them values its trades with the exchange rates of all the bars at hand."""
    given, rates_only = _listed(bars), list[Bars]()
    sources = [file for each in given for file in _files_in(each)]
    chosen = [settings.market(market)] if market else settings.markets
    found: list[MarketData] = []
    if not sources:
        found = [load(market=each.name) for each in chosen] or [load()]
    elif chosen and (market or any(map(_is_folder, given))):
        rates_only = [load(bars=each, as_written=True, needs_bundle=False).bars for each in sources]
        picks = [_source_for(each, rates_only) for each in chosen]
        if market or None not in picks:
            pairs = zip(chosen, picks, strict=True)
            found = [load(bars=sources[pick or 0], market=each.name) for each, pick in pairs]
            if len(found) < len(sources):
                names = ", ".join(each.name for each in chosen)
                note(f"Testing the config's {names}. The other files give only exchange rates.")
    found = found or _load_those_with_bundles(sources, load, rates_only)
    _check_together(found)
    terms = next((data.terms for data in found if data.terms), None)
    valuer = Valuer(settings, [*(data.bars for data in found), *rates_only], terms)
    return [data._replace(valuer=valuer) for data in found]


def _load_those_with_bundles(
    sources: "Sequence[BarsInput]", load: Load, rates_only: list[Bars]
) -> list[MarketData]:
    """Where a test needs bundles, bars that have none join `rates_only`."""
    found, untrained = [], []
    for source in sources:
        try:
            found.append(load(bars=source))
        except InputError as error:
            plain = load(bars=source, as_written=True, needs_bundle=False)
            if not load.keywords["needs_bundle"] or plain.registry.ids():
                raise
            rates_only.append(plain.bars)
            untrained.append((plain.market.name, error))
    if not found:
        raise untrained[0][1]
    if untrained:
        names = ", ".join(name for name, _ in untrained)
        note(f"There is no bundle for {names}, so those bars give only exchange rates.")
    return found


def _source_for(market: Market, read: Sequence[Bars]) -> int | None:
    """The bars of its own timeframe, or else the longest shorter ones."""
    fitting = [
        (bars.timeframe.seconds, number)
        for number, bars in enumerate(read)
        if bars.symbol
        and same_symbol(bars.symbol, market.symbol)
        and can_build(market.timeframe, bars.timeframe)
    ]
    return max(fitting)[1] if fitting else None


def _check_together(found: Sequence[MarketData]) -> None:
    names = [data.market.name.lower() for data in found]
    for data, name in zip(found, names, strict=True):
        if names.count(name) > 1:
            raise InputError(f"The bars of {data.market.name} are given twice. Keep one file.")
        if data.bars.clock != found[0].bars.clock:
            raise InputError(
                f"The bars of {data.market.name} are in {data.bars.clock} time, and those of "
                f"{found[0].market.name} in {found[0].bars.clock} time. One account needs one "
                "clock. Set bars.server_zone, so that they are converted."
            )


def _listed(bars: AccountBars) -> "list[BarsInput]":
    if isinstance(bars, list | tuple):
        return list(bars)
    return [] if bars is None else [cast("BarsInput", bars)]


def _is_folder(source: "BarsInput") -> bool:
    return isinstance(source, str | PathLike) and Path(source).expanduser().is_dir()


def _files_in(source: "BarsInput") -> "Sequence[BarsInput]":
    return bar_files(Path(source).expanduser()) if isinstance(source, str | PathLike) else [source]
