"""Prepares bars for a recipe, and trades each of its fits on the bars after it."""

from collections.abc import Iterator, Sequence

import numpy as np

from metagate.core.bars import Bars, Floats
from metagate.core.costs import Costs
from metagate.core.errors import InputError
from metagate.core.extension import Extension, read_source
from metagate.core.features import Features
from metagate.core.manifest import FeatureSpec, RelatedSpec
from metagate.core.rule import Rule
from metagate.core.settings import Market
from metagate.core.thin_times import ThinTimes
from metagate.trainer.dataset import Dataset
from metagate.trainer.hours.thin import find_hours
from metagate.trainer.learning.models import Signals
from metagate.trainer.recipes.base import Fit, Recipe

_FEWEST_ROWS = 200


def prepare(
    bars: Bars, market: Market, recipe: Recipe, costs: Costs, shortest: int = 0, longest: int = 0
) -> Dataset:
    """`shortest` and `longest` count the bars of the trainings that are to come.

    Without them, there is one training on all the bars.
    """
    settings, path = market.training, market.training.extension
    extension = settings.functions or (Extension(path, read_source(path)) if path else None)
    families = recipe.families if settings.features is None else settings.features
    spec = FeatureSpec(
        families={name: tuple(dict.fromkeys(periods)) for name, periods in families.items()},
        digits=bars.digits,
        related={
            name: RelatedSpec(**related._asdict(), digits=bars.related[name].digits)
            for name, related in market.related.items()
        },
        custom={n: own.lookback for n, own in extension.features.items()} if extension else {},
        extension=extension.checksum if extension else None,
    )
    hours = find_hours(bars, market.rule.pause_seconds)
    features = Features(spec, extension, ThinTimes(hours, bars.timeframe.seconds))
    horizon = extension.label.horizon if extension and extension.label else recipe.horizon
    require_bars(shortest or len(bars), market, features.lookback + horizon)
    if extension:
        extension.check(bars)
    rule = market.rule.applied_to(recipe.rule)
    limits = market.risk.limits(costs.spread_floor, bars.point)
    known = market.costs.commission_points is not None or costs.commission > 0
    return Dataset(
        bars,
        features,
        rule,
        costs,
        limits,
        extension,
        commission_known=known,
        longest=longest or len(bars),
    )


def require_bars(count: int, market: Market, used_up: int = 0) -> None:
    """`used_up` bars go to the features' lookback and the label's horizon."""
    if count < market.training.min_bars:
        raise InputError(
            f"Training needs at least {market.training.min_bars:,} bars, and there are {count:,}. "
            "Export more history, widen --from and --until, or lower training.min_bars."
        )
    if count < used_up + _FEWEST_ROWS:
        raise InputError(
            f"These features and labels need at least {used_up + _FEWEST_ROWS:,} bars, and there "
            f"are {count:,}. Export more history, or choose shorter periods."
        )


def out_of_sample_signals(
    dataset: Dataset, windows: Sequence[range], fits: Iterator[Fit]
) -> tuple[Signals, Fit]:
    """Each fit decides from the close of its last bar until the next one takes over.

    Takes one of `fits` for each window, and also returns the last that it took.
    """
    p_buy, p_gate = np.full((2, len(dataset.bars)), np.nan)
    starts = [window.stop - 1 for window in windows]
    for start, stop, fit in zip(starts, [*starts[1:], len(p_buy)], fits, strict=False):
        p_buy[start:stop], own = fit.models.signals(dataset.columns[:, start:stop])
        p_gate[start:stop] = _on_common_levels(dataset, start, own, fit.rule)
    p_buy[dataset.missing] = p_gate[dataset.missing] = np.nan
    return (p_buy, p_gate), fit


def _on_common_levels(dataset: Dataset, start: int, p_gate: Floats, own: Rule) -> Floats:
    """Rescales a fit's gate, so that the dataset's rule trades it as the fit's own rule would."""
    common = dataset.rule
    if own == common:
        return p_gate
    old, new = ([0, rule.stay_gate, rule.turn_gate, 1] for rule in (own, common))
    new[-1] = np.nextafter(common.enter_gate, 0)
    opens = p_gate >= dataset.tester.entry_levels(own, start, start + len(p_gate))
    return np.where(
        opens, np.interp(p_gate, [0, 1], [common.enter_gate, 1]), np.interp(p_gate, old, new)
    )
