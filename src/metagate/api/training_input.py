"""The bars, costs and count of tries that a training is judged on. A scan uses the same."""

from pathlib import Path

from metagate.api.arguments import BarsInput
from metagate.api.market_data import MarketData, load_market_data
from metagate.core.settings import Settings
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.learning.fitting import require_bars
from metagate.trainer.validation.on_folds import TrainingInput

_JUDGED_WINDOWS = 4  # of an archive, this many times `history_bars` count towards the verdict


def load_training_data(
    settings: Settings,
    bars: "BarsInput | None",
    market: str | None,
    symbol: str | None = None,
    models: Path | None = None,
) -> MarketData:
    span = (settings.market(market) if market else settings).training
    return load_market_data(
        settings,
        bars=bars,
        market=market,
        symbol=symbol,
        models=models,
        start=span.start,
        until=span.until,
    )


def training_input(settings: Settings, data: MarketData, *, archived: bool) -> TrainingInput:
    """A file is used whole. Of an archive, a fit sees only `training.history_bars`."""
    window = data.market.training
    seen = data.bars.between(window.start, window.until)
    longest = len(seen)
    if archived:
        seen = seen[-_JUDGED_WINDOWS * window.history_bars :]
        longest = min(longest, window.history_bars)
    require_bars(longest, data.market)
    read_with = settings.bars.model_dump(mode="json", exclude_defaults=True)
    return TrainingInput(
        seen,
        data.market,
        data.registry,
        resolve_costs(data.cost_settings(), seen),
        longest,
        settings.tries_for(data.market),
        {f"bars.{key}": value for key, value in read_with.items()},
    )
