"""Test a bundle on bars: `backtest` with the fast tester, `replay` with the real daemon."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagate.api.arguments import BarsInput, Date, File, as_path, as_server_time
from metagate.api.frames import TradingFrames, features_frame
from metagate.api.functions import OwnFeatures, with_functions
from metagate.api.market_data import MarketData, load_market_data
from metagate.core.bars import Floats
from metagate.core.bundle import Bundle
from metagate.core.config import load_config
from metagate.core.outputs import check_outputs
from metagate.core.overrides import Overrides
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
        subject = Subject.of_trial(self.title, self.test, self, self.registry)
        write_report(replace(subject, caveats=self.caveats), Path(path))


def backtest(
    bars: "BarsInput | None" = None,
    models: File | None = None,
    *,
    bundle: str | None = None,
    features: OwnFeatures = (),
    start: Date | None = None,
    until: Date | None = None,
    trades: File | None = None,
    report: File | None = None,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> BacktestResult:
    """Trade the current bundle, or the one named, from the end of its training or from `start`."""
    data = _load(bars, models, features, start, until, symbol, market, config, settings)
    return _test("Backtest", BundleTest.backtest, data, bundle, start, until, trades, report)


def replay(
    bars: "BarsInput | None" = None,
    models: File | None = None,
    *,
    bundle: str | None = None,
    features: OwnFeatures = (),
    start: Date | None = None,
    until: Date | None = None,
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

    data = _load(bars, models, features, start, until, symbol, market, config, settings)
    return _test(
        "Replay",
        lambda test: replay_test(test, progress),
        data,
        bundle,
        start,
        until,
        trades,
        report,
    )


def _load(
    bars: "BarsInput | None",
    models: File | None,
    features: OwnFeatures,
    start: Date | None,
    until: Date | None,
    symbol: str | None,
    market: str | None,
    config: File | None,
    settings: Overrides | None,
) -> MarketData:
    data = load_market_data(
        load_config(config, settings).settings,
        bars=bars,
        market=market,
        symbol=symbol,
        models=as_path(models),
        needs_bundle=True,
        start=as_server_time(start),
        until=as_server_time(until),
    )
    return data._replace(market=with_functions(data.market, features))


def _test(
    title: str,
    trade: Callable[[BundleTest], Result],
    data: MarketData,
    bundle_id: str | None,
    start: Date | None,
    until: Date | None,
    trades: File | None,
    report: File | None,
) -> BacktestResult:
    check_outputs(trades, report)
    registry, market = data.registry, data.market
    extension = market.training.functions or market.training.extension
    bundle = Bundle.load(registry, registry.resolve(bundle_id), extension)
    span = as_server_time(start), as_server_time(until)
    test = BundleTest.of(bundle, data.bars, market, *span, once=not report)
    traded = trade(test)
    figures = {field.name: getattr(traded, field.name) for field in fields(traded)}
    result = BacktestResult(
        **figures, title=title, test=test, registry=registry, data_caveats=data.caveats
    )
    if trades:
        result.write_csv(Path(trades))
    if report:
        result.write_report(report)
    return result
