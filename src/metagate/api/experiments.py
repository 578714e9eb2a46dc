"""`train` and `walk_forward`, for Python and for the commands of the same names."""

from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagate.api.arguments import File, settings_from
from metagate.api.source import Source, open_source
from metagate.core.bars import Bars
from metagate.core.errors import InputError
from metagate.core.settings import CostSettings, Settings
from metagate.trainer import training as trainings
from metagate.trainer.backtest.bundle_test import resolve_costs
from metagate.trainer.learning.fitting import Progress, require_bars
from metagate.trainer.training import Trained
from metagate.trainer.validation import walk_forward as walking
from metagate.trainer.validation.evidence import Evidence

if TYPE_CHECKING:
    import pandas as pd


def train(
    bars: "Bars | pd.DataFrame | File | None" = None,
    models: File | None = None,
    *,
    recipe: str | None = None,
    seed: int | None = None,
    start: date | str | None = None,
    until: date | str | None = None,
    promote: bool = True,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Mapping[str, Any] | list[str] | None = None,
    progress: Progress | None = None,
) -> Trained:
    """Train on the bars from `start` on and before `until`, and write a bundle under `models`.

    Without `bars`, it trains on the newest of the market's archive. `settings` override the
    config by dotted key, as `--set` does.
    """
    chosen = {"recipe": recipe, "seed": seed, "from": start, "until": until}
    source = _open(settings_from(config, settings, chosen), bars, market, symbol, models)
    training = source.market.training
    seen = source.bars.between(training.start, training.until)
    if bars is None:
        seen = seen[-training.history_bars :]
    require_bars(len(seen), source.market)
    costs = resolve_costs(_cost_settings(source), seen)
    return trainings.train(
        seen, source.market, source.store, costs, promote=promote, progress=progress
    )


def walk_forward(
    bars: "Bars | pd.DataFrame | File | None" = None,
    *,
    recipe: str | None = None,
    seed: int | None = None,
    start: date | str | None = None,
    until: date | str | None = None,
    every: timedelta | None = None,
    growing: bool = False,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Mapping[str, Any] | list[str] | None = None,
    progress: Progress | None = None,
) -> Evidence:
    """Trade the bars from `start` on and before `until`, retraining as the schedule would have.

    `every` replaces the schedule. Each training sees the newest `training.history_bars`, or with
    `growing` all the bars before it.
    """
    from metagate.core.schedule import Schedule

    if every is not None and every < timedelta(hours=1):
        raise InputError(f"Retraining every {every} is too often. Allow at least an hour.")
    loaded = settings_from(config, settings, {"recipe": recipe, "seed": seed})
    span = settings_from(config, None, {"from": start, "until": until}).training
    source = _open(loaded, bars, market, symbol)
    return walking.walk_forward(
        source.bars.between(source.market.training.start, span.until if until else None),
        source.market.model_copy(update={"costs": _cost_settings(source)}),
        (lambda time: time + every.total_seconds())
        if every
        else Schedule(loaded.schedule).next_after,
        start=span.start if start else None,
        growing=growing,
        progress=progress,
    )


def _open(
    settings: Settings,
    bars: "Bars | pd.DataFrame | File | None",
    market: str | None,
    symbol: str | None,
    models: File | None = None,
) -> Source:
    folder = Path(models) if models else None
    return open_source(settings, bars=bars, market=market, symbol=symbol, models=folder)


def _cost_settings(source: Source) -> CostSettings:
    """The user's, and where those are unset, the ones that the terminal gave the archive."""
    return source.costs.model_copy(update=source.market.costs.model_dump(exclude_none=True))
