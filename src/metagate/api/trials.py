"""`backtest`, for Python and for the commands that try a bundle on bars."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagate.api.arguments import File, settings_from
from metagate.api.source import open_source
from metagate.core.bars import Bars
from metagate.core.bundle import Bundle
from metagate.core.registry import ModelRegistry
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.backtest.results import Result

if TYPE_CHECKING:
    import pandas as pd


def backtest(
    bars: "Bars | pd.DataFrame | File | None" = None,
    models: File | None = None,
    *,
    bundle: str | None = None,
    start: date | str | None = None,
    until: date | str | None = None,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Mapping[str, Any] | list[str] | None = None,
) -> Result:
    """Trade the current bundle, or the one named, from the end of its training or from `start`."""
    trial, _ = open_trial(bars, models, bundle, start, until, symbol, market, config, settings)
    return trial.backtest()


def open_trial(
    bars: "Bars | pd.DataFrame | File | None",
    models: File | None,
    bundle: str | None,
    start: date | str | None,
    until: date | str | None,
    symbol: str | None,
    market: str | None,
    config: File | None,
    settings: Mapping[str, Any] | list[str] | None,
    *,
    once: bool = False,
) -> tuple[BundleTest, ModelRegistry]:
    source = open_source(
        settings_from(config, settings, {}),
        bars=bars,
        market=market,
        symbol=symbol,
        models=Path(models) if models else None,
        needs_bundle=True,
    )
    span = settings_from(config, None, {"from": start, "until": until}).training
    store, extension = source.store, source.market.training.extension
    loaded = Bundle.load(store, store.resolve(bundle), extension)
    first, end = span.start if start else None, span.until if until else None
    return BundleTest.of(loaded, source.bars, source.market, first, end, once=once), store
