"""Test a bundle on bars: `backtest` with the fast tester, `replay` with the real daemon."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from metagate.api.arguments import BarsInput, Date, File, as_path, as_server_time
from metagate.api.frames import TradingFrames, features_frame
from metagate.api.functions import OwnFeatures, with_functions
from metagate.api.market_data import MarketData, load_market_data
from metagate.api.money import at_volume, in_money
from metagate.core.bars import Floats
from metagate.core.bundle import Bundle
from metagate.core.config import load_config
from metagate.core.outputs import check_outputs
from metagate.core.overrides import Overrides, combined
from metagate.core.registry import ModelRegistry
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.backtest.results import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class BacktestResult(Result, TradingFrames):
    title: str  # of its report
    test: BundleTest
    registry: ModelRegistry
    data_caveats: list[str]

    @property
    def caveats(self) -> list[str]:
        """What a reader of this result must know."""
        return [*self.data_caveats, *self.test.caveats()]

    def summary(self) -> dict[str, Any]:
        """What `metagate backtest --json` prints."""
        manifest = self.test.bundle.manifest
        about = {"bundle": manifest.id, "verdict": manifest.verdict.outcome}
        return about | super().summary() | {"caveats": self.caveats}

    def features_frame(self) -> "pd.DataFrame":
        """What the models saw, with the index of `signals_frame`."""
        return features_frame(self.test.bundle.features, self.bars)

    def _trading(self) -> tuple[Result, Floats, Floats]:
        return self, *self.test.signals

    def write_report(self, path: File) -> None:
        from metagate.trainer.report import Subject, write_report

        check_outputs(path)
        subject = Subject.of_test(self.title, self.test, self, self.registry)
        write_report(replace(subject, caveats=self.caveats), Path(path))


def backtest(
    bars: "BarsInput | None" = None,
    models: File | None = None,
    *,
    bundle: str | None = None,
    features: OwnFeatures = (),
    start: Date | None = None,
    until: Date | None = None,
    volume: float | None = None,
    currency: str | None = None,
    trades: File | None = None,
    report: File | None = None,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> BacktestResult:
    """Trade the current bundle, or the one named, from the end of its training or from `start`.

    `volume` and `currency` are those of its money.
    """
    request = _Request(bundle, start, until, volume, currency, trades, report)
    data = _load(bars, models, features, symbol, market, config, settings, request)
    return _test("Backtest", BundleTest.backtest, data, request)


def replay(
    bars: "BarsInput | None" = None,
    models: File | None = None,
    *,
    bundle: str | None = None,
    features: OwnFeatures = (),
    start: Date | None = None,
    until: Date | None = None,
    volume: float | None = None,
    currency: str | None = None,
    trades: File | None = None,
    report: File | None = None,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
    progress: Callable[[float], None] | None = None,
) -> BacktestResult:
    """The same test as `backtest`, made by the real daemon on a simulated terminal."""
    from metagate.api.replay import replay_test  # a backtest need not load the daemon

    request = _Request(bundle, start, until, volume, currency, trades, report)
    data = _load(bars, models, features, symbol, market, config, settings, request)
    return _test("Replay", lambda test: replay_test(test, progress), data, request)


def bundle_test(
    data: MarketData, bundle_id: str | None, start: Date | None, *, once: bool = False
) -> BundleTest:
    registry, training = data.registry, data.market.training
    extension = training.functions or training.extension
    bundle = Bundle.load(registry, registry.resolve(bundle_id), extension)
    market = data.market.model_copy(update={"costs": data.chosen_costs()})
    return BundleTest.of(bundle, data.bars, market, as_server_time(start), data.until, once=once)


class _Request(NamedTuple):
    bundle: str | None
    start: Date | None
    until: Date | None
    volume: float | None
    currency: str | None
    trades: File | None
    report: File | None


def _load(
    bars: "BarsInput | None",
    models: File | None,
    features: OwnFeatures,
    symbol: str | None,
    market: str | None,
    config: File | None,
    settings: Overrides | None,
    request: _Request,
) -> MarketData:
    chosen = {"account": {"currency": request.currency}}
    data = load_market_data(
        load_config(config, combined(settings, chosen)).settings,
        bars=bars,
        market=market,
        symbol=symbol,
        models=as_path(models),
        needs_bundle=True,
        bundle=request.bundle,
        start=as_server_time(request.start),
        until=as_server_time(request.until),
    )
    market_to_test = at_volume(with_functions(data.market, features), request.volume)
    return data._replace(market=market_to_test)


def _test(
    title: str, trade: Callable[[BundleTest], Result], data: MarketData, request: _Request
) -> BacktestResult:
    check_outputs(request.trades, request.report)
    test = bundle_test(data, request.bundle, request.start, once=not request.report)
    traded, about_money = in_money(trade(test), data, test.bundle.manifest.rule.stop_multiple)
    caveats = [*data.caveats, *about_money]
    result = BacktestResult(
        **vars(traded), title=title, test=test, registry=data.registry, data_caveats=caveats
    )
    if request.trades:
        result.write_csv(request.trades)
    if request.report:
        result.write_report(request.report)
    return result
