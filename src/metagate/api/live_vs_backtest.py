"""Sets the daemon's trades beside those that the tester makes with the same bundles and bars."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from metagate.api.market_data import with_blackouts
from metagate.core.archive import archive_path, merged, read_archive, recent_path, related_name
from metagate.core.bars import Bars
from metagate.core.bundle import Bundle
from metagate.core.errors import InputError, MetagateError
from metagate.core.point_settings import in_points_of
from metagate.core.quote_samples import read_samples
from metagate.core.registry import ModelRegistry
from metagate.core.rule import SIDE_NAMES, Reason
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import to_iso
from metagate.daemon.state.journal import Deployment, Journal
from metagate.daemon.state.records import Position
from metagate.daemon.state.trades import trade_on_bars
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.backtest.fills import NO_TRADE
from metagate.trainer.backtest.tester import Tester

_MOST_DIFFERENCES = 50
_LEFT_OUT = "Some trades are left out, because their bundles or bars are damaged or gone."


class Trade(NamedTuple):
    """Times are those of bars."""

    entry: int
    side: int
    exit: int
    points: float


def compare_markets(
    settings: Settings, journal: Journal, only: str | None, start: float, until: float
) -> dict[str, dict[str, Any]]:
    """Of the trades that closed from `start` on and before `until`; or, failing that, a `note`."""
    found = {}
    for market in settings.markets:
        if only in (None, market.name):
            try:
                found[market.name] = _compare(settings, market, journal, start, until)
            except InputError as error:
                found[market.name] = {"note": str(error)}
    return found


def _compare(
    settings: Settings, market: Market, journal: Journal, start: float, until: float
) -> dict[str, Any]:
    registry, bars = ModelRegistry(settings.models_dir / market.name), _bars(settings, market)
    market = in_points_of(market, registry.folder, bars.digits)
    every = [each for each in journal.deployments(market.name) if each.first <= bars.time[-1]]
    bundles = _sound_bundles(registry, market, every)
    related = {name for bundle in bundles.values() for name in bundle.manifest.features.related}
    bars.related = {name: _saved(settings, related_name(market.name, name)) for name in related}
    live: list[Trade] = []
    tested: list[Trade] = []
    spans = []
    # The tester cannot carry a position through a bundle that is gone, so it starts afresh after.
    for is_sound, run in groupby(every, lambda deployment: deployment.bundle in bundles):
        deployments = list(run)
        if is_sound and (found := _test(market, bundles, bars, deployments)):
            span = found[0], min(deployments[-1].last, int(bars.time[-1]))
            spans.append(span)
            tested += found[1]
            live += _live_trades(journal, market.name, bars, *span)
    if not spans:
        raise InputError(
            "Too few of the bars that the daemon traded have been saved yet, or its bundles are "
            "damaged or gone."
        )
    first, last = spans[0][0], spans[-1][1]
    is_partial = first > every[0].first or any(each.bundle not in bundles for each in every)
    ours, theirs = (
        {trade[:2]: trade for trade in sorted(trades) if start <= trade.exit < until}
        for trades in (live, tested)
    )
    odd = {trade[:3] for trade in ours.values()} ^ {trade[:3] for trade in theirs.values()}
    keys = sorted({key[:2] for key in odd}, reverse=True)[:_MOST_DIFFERENCES]
    shown = int(max(first, start)), int(min(last, until))
    if shown[0] > shown[1]:
        raise InputError("The daemon did not trade it on these dates, or their bundles are gone.")
    return {
        "from": to_iso(shown[0]),
        "to": to_iso(shown[1]),
        "live_trades": len(ours),
        "tester_trades": len(theirs),
        "same_trades": (len(ours) + len(theirs) - len(odd)) // 2,
        "live_points": round(sum(trade.points for trade in ours.values()), 1),
        "tester_points": round(sum(trade.points for trade in theirs.values()), 1),
        "differences": [
            {"entry": to_iso(key[0]), "side": SIDE_NAMES[key[1]]}
            | _ending("live", ours.get(key))
            | _ending("tester", theirs.get(key))
            for key in keys
        ],
        "curves": {
            "live": _curve([*ours.values()], *shown),
            "tester": _curve([*theirs.values()], *shown),
        },
        "note": _LEFT_OUT if is_partial else "",
    }


def _bars(settings: Settings, market: Market) -> Bars:
    bars = _saved(settings, market.name)
    bars.samples = read_samples(settings.state_dir, market.name, bars)
    return with_blackouts(bars, market, settings)


def _saved(settings: Settings, name: str) -> Bars:
    found = []
    for path in (archive_path, recent_path):
        with suppress(InputError):
            found.append(read_archive(path(settings.state_dir, name)).bars)
    if not (found := [bars for bars in found if len(bars)]):
        raise InputError("The daemon has saved no bars for the tester yet.")
    return merged(found[0], found[-1])


def _sound_bundles(
    registry: ModelRegistry, market: Market, deployments: Sequence[Deployment]
) -> dict[str, Bundle]:
    bundles = {}
    for bundle_id in {deployment.bundle for deployment in deployments} & {*registry.ids()}:
        with suppress(MetagateError):
            bundles[bundle_id] = Bundle.load(registry, bundle_id, market.training.extension)
    return bundles


def _test(
    market: Market, bundles: dict[str, Bundle], bars: Bars, deployments: Sequence[Deployment]
) -> tuple[int, list[Trade]] | None:
    """The time of the first bar traded, and the closed trades. None if there are too few bars."""
    trades: list[Trade] = []
    began, held = [], NO_TRADE
    edges = [*bars.time.searchsorted([deployment.first for deployment in deployments]).tolist()]
    edges.append(int(bars.time.searchsorted(deployments[-1].last, side="right")))
    for deployment, first, stop in zip(deployments, edges, edges[1:], strict=False):
        bundle = bundles[deployment.bundle]
        manifest, lookback = bundle.manifest, bundle.features.lookback
        if (first := max(first, lookback)) >= stop:
            continue
        began.append(int(bars.time[first]))
        offset = max((held.entry_bar if held.side else first) - lookback, 0)
        seen = bars[offset:stop]
        limits = market.risk.limits(manifest.costs.spread_floor, bars.point)
        tester = Tester(
            seen, resolve_costs(market.costs, seen, manifest.costs), limits, manifest.hours
        ).avoiding(bundle.unfamiliar(seen))
        held = held._replace(entry_bar=held.entry_bar - offset)
        made_by_bundle, held = tester.take_over(
            held, manifest.rule, *bundle.signals(seen), first - offset, len(seen)
        )
        held = held._replace(entry_bar=held.entry_bar + offset)
        for made in made_by_bundle[made_by_bundle["reason"] != Reason.END]:
            opened, closed = (int(seen.time[made[bar]]) for bar in ("entry_bar", "exit_bar"))
            trades.append(Trade(opened, int(made["side"]), closed, float(made["net"]) / bars.point))
    return (began[0], trades) if began else None


def _live_trades(journal: Journal, market: str, bars: Bars, first: int, last: int) -> list[Trade]:
    """Those within these bars. A fill in the bar still forming is not yet the tester's to make."""
    end = last + bars.timeframe.seconds
    closed = journal.trades(market, closed_after=first - 1, closed_before=end)
    return [_as_trade(one, bars) for one in closed if one.entry_bar >= first and not one.practice]


def _as_trade(position: Position, bars: Bars) -> Trade:
    trade = trade_on_bars(position, bars)
    opened, closed = bars.time[[trade.entry_bar, trade.exit_bar]].tolist()
    return Trade(opened, trade.side, closed, trade.net / bars.point)


def _ending(who: str, trade: Trade | None) -> dict[str, Any]:
    return {
        f"{who}_exit": trade and to_iso(trade.exit),
        f"{who}_points": trade and round(trade.points, 1),
    }


def _curve(trades: Sequence[Trade], first: int, last: int) -> tuple[list[float], list[float]]:
    totals = [round(total, 1) for total in accumulate((t.points for t in trades), initial=0.0)]
    return [first, *(trade.exit for trade in trades), last], [*totals, totals[-1]]
