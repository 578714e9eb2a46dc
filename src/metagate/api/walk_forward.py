"""Retrain and trade through history as the schedule would have."""

from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from metagate.api.arguments import BarsInput, Date, File, as_server_time
from metagate.api.frames import TradingFrames
from metagate.api.functions import OwnFeatures, with_functions
from metagate.api.market_data import MarketData, load_market_data
from metagate.api.money import at_volume, in_money
from metagate.api.notes import note
from metagate.core.bars import Floats
from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.extension import Label
from metagate.core.outputs import check_outputs
from metagate.core.overrides import Overrides, combined
from metagate.core.schedule import Schedule
from metagate.core.settings import Settings
from metagate.core.summary import Summarised
from metagate.trainer.backtest.assumed_costs import pricing_caveats
from metagate.trainer.backtest.results import Result
from metagate.trainer.learning.cores import Progress
from metagate.trainer.report import Subject, write_report
from metagate.trainer.validation import walk_forward as walking
from metagate.trainer.validation.evidence import Evidence


@dataclass(frozen=True, eq=False, repr=False)
class WalkForwardResult(Summarised, Evidence, TradingFrames):
    caveats: list[str]  # such as splits in the bars, or a missing exchange rate

    def summary(self) -> dict[str, Any]:
        """What `metagate walk-forward --json` prints."""
        figures, judged = self.result.summary(), self.verdict.summary()
        about = {"caveats": self.caveats, "trainings": len(self.windows)}
        return figures | about | judged | {"units": figures["units"] | judged["units"]}

    def _trading(self) -> tuple[Result, Floats, Floats]:
        return self.result, self.p_buy, self.p_gate

    def write_report(self, path: File) -> None:
        check_outputs(path)
        write_report(replace(Subject.of_walk_forward(self), caveats=self.caveats), Path(path))


def walk_forward(
    bars: "BarsInput | None" = None,
    *,
    recipe: str | None = None,
    seed: int | None = None,
    features: OwnFeatures = (),
    label: Label | None = None,
    start: Date | None = None,
    until: Date | None = None,
    every: timedelta | None = None,
    growing: bool = False,
    volume: float | None = None,
    currency: str | None = None,
    trades: File | None = None,
    report: File | None = None,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
    progress: Progress | None = None,
) -> WalkForwardResult:
    """Trade the bars from `start` on and before `until`, retraining as the schedule would have.

    `every` replaces the schedule. Each training sees the newest `training.history_bars`, or with
    `growing` all the bars before it.
    """
    check_interval(every)
    chosen = {"training": {"recipe": recipe, "seed": seed}, "account": {"currency": currency}}
    loaded = load_config(config, combined(settings, chosen)).settings
    # `start` is when trading starts. Training uses the bars before it too.
    first = (loaded.market(market) if market else loaded).training.start
    data = load_market_data(
        loaded, bars=bars, market=market, symbol=symbol, start=first, until=as_server_time(until)
    )
    data = data._replace(market=at_volume(with_functions(data.market, features, label), volume))
    for caveat in data.caveats:
        note(caveat)
    check_outputs(trades, report)
    tried = loaded.tries_for(data.market)
    evidence = walk_market(data, loaded, start, every, growing, tried, progress)
    result, about_money = in_money(evidence.result, data, data.market.rule.stop_multiple)
    found = [*pricing_caveats(result.quotes), *about_money]
    for caveat in found:
        note(caveat)
    caveats = [*data.caveats, *found]
    walked = WalkForwardResult(**vars(replace(evidence, result=result)), caveats=caveats)
    if trades:
        walked.result.write_csv(trades)
    if report:
        walked.write_report(report)
    return walked


def check_interval(every: timedelta | None) -> None:
    if every is not None and every < timedelta(hours=1):
        raise InputError(f"Retraining every {every} is too often. Allow at least an hour.")


def walk_market(
    data: MarketData,
    settings: Settings,
    start: Date | None,
    every: timedelta | None,
    growing: bool,
    tried: int,
    progress: Progress | None,
) -> Evidence:
    evidence = walking.walk_forward(
        data.bars.between(data.market.training.start, data.until),
        data.market.model_copy(update={"costs": data.cost_settings()}),
        (lambda time: time + every.total_seconds())
        if every
        else Schedule(settings.schedule).next_after,
        start=as_server_time(start),
        growing=growing,
        tried=tried,
        progress=progress,
    )
    retraining = f"every {every / timedelta(days=1):g} days" if every else settings.schedule.cron
    return replace(evidence, settings={"retraining": retraining} | evidence.settings)
