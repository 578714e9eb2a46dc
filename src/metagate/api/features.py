"""The features that a training would see, without training."""

from typing import TYPE_CHECKING

from metagate.api.arguments import BarsInput, File
from metagate.api.frames import features_frame
from metagate.api.functions import OwnFeatures, with_functions
from metagate.api.market_data import load_market_data
from metagate.core.config import load_config
from metagate.core.overrides import Overrides, combined
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.learning.fitting import prepare
from metagate.trainer.recipes import recipe_for

if TYPE_CHECKING:
    import pandas as pd


def compute_features(
    bars: "BarsInput | None" = None,
    *,
    features: OwnFeatures = (),
    recipe: str | None = None,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> "pd.DataFrame":
    """One row for each bar's close. Your own features are checked for look-ahead first."""
    loaded = load_config(config, combined(settings, {"training.recipe": recipe})).settings
    data = load_market_data(loaded, bars=bars, market=market, symbol=symbol)
    chosen = with_functions(data.market, features)
    costs = resolve_costs(data.cost_settings(), data.bars)
    dataset = prepare(data.bars, chosen, recipe_for(chosen.training), costs)
    return features_frame(dataset.features, data.bars)
