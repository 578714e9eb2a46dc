"""Test several markets as one account: in money, with sizing, margin and every account limit."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from metagate.api.account_markets import AccountBars, load_markets
from metagate.api.account_result import AccountTestResult
from metagate.api.arguments import Date, File, as_path, as_server_time
from metagate.api.backtest import bundle_test
from metagate.api.functions import OwnFeatures, with_functions
from metagate.api.market_data import MarketData, load_market_data
from metagate.api.money import at_volume
from metagate.api.notes import collected_notes, note
from metagate.core.bars import Ints
from metagate.core.bundle import Bundle
from metagate.core.config import load_config
from metagate.core.eligibility import real_money_block
from metagate.core.errors import InputError
from metagate.core.extension import Label
from metagate.core.manifest import Manifest
from metagate.core.money import DEFAULT_LEVERAGE, Valuation
from metagate.core.outputs import check_outputs
from metagate.core.overrides import Overrides, combined
from metagate.core.registry import Index
from metagate.core.settings import Settings
from metagate.core.settings.market import check_one_market_a_symbol
from metagate.core.timeframes import to_seconds
from metagate.trainer.account.results import AccountResult
from metagate.trainer.account.studies import study_challenge, suggest_sizes
from metagate.trainer.account.tester import AccountRun, AccountTerms, AccountTester, MarketTest
from metagate.trainer.backtest.assumed_costs import pricing_caveats
from metagate.trainer.learning.cores import Progress

if TYPE_CHECKING:
    from metagate.trainer.report.windows import Walk


class AccountOptions(TypedDict, total=False):
    """What every test of an account takes."""

    start: Date | None
    until: Date | None
    balance: float | None
    currency: str | None
    volume: float | None  # for every market, in place of the config's sizes
    real: bool  # enter only while a real account would
    drawdown: float | str | None  # suggest sizes for this much money, or for a text such as "10%"
    features: OwnFeatures
    trades: File | None
    report: File | None
    symbol: str | None
    market: str | None
    config: File | None
    settings: Overrides | None


def backtest_account(
    bars: AccountBars = None,
    models: File | None = None,
    *,
    bundle: str | None = None,
    **options: Unpack[AccountOptions],
) -> AccountTestResult:
    """Trade each market's current bundle, from the end of its training or from `start`.

    `bars` is a list of files or frames, or a folder. Without it, the config's markets are tested.
    """
    account = _Setup(bars, options, models=models, bundle=bundle)
    tester = account.tester([account.bundle_test(data, bundle) for data in account.markets])
    return account.finish("Backtest", tester, tester.run())


def replay_account(
    bars: AccountBars = None,
    models: File | None = None,
    *,
    bundle: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[AccountOptions],
) -> AccountTestResult:
    """The same test as `backtest_account`, made by the real daemon on a simulated terminal."""
    from metagate.api.account_replay import replay_run  # a backtest need not load the daemon

    account = _Setup(bars, options, models=models, bundle=bundle)
    tester = account.tester([account.bundle_test(data, bundle) for data in account.markets])
    return account.finish("Replay", tester, replay_run(tester, account.bundles, progress))


def walk_forward_account(
    bars: AccountBars = None,
    *,
    recipe: str | None = None,
    seed: int | None = None,
    label: Label | None = None,
    every: timedelta | None = None,
    growing: bool = False,
    progress: Progress | None = None,
    **options: Unpack[AccountOptions],
) -> AccountTestResult:
    """Retrain each market as the schedule would have, and trade them all on one account."""
    from metagate.api.walk_forward import check_interval, walk_market
    from metagate.trainer.report.windows import Walk

    check_interval(every)
    account = _Setup(bars, options, training={"recipe": recipe, "seed": seed}, label=label)
    settings, start, count = account.settings, options.get("start"), len(account.markets)
    for data in account.markets:  # a missing rate is refused before the long work
        seen = data.bars.between(as_server_time(start), data.until)
        if len(times := seen.time[0 if start else data.market.training.min_bars :]):
            _valuation(data, times)
    tests = []
    for done, data in enumerate(account.markets):
        tried = max(count, settings.tries_for(data.market))
        own = progress and partial(_part_done, progress, done, count)
        evidence = walk_market(data, settings, start, every, growing, tried, own)
        result, proven = evidence.result, np.zeros(len(evidence.tester.bars), bool)
        for window, outcome in zip(evidence.windows, evidence.outcomes, strict=True):
            proven[window.stop :] = outcome == "proven"
        signals, valuation = (evidence.p_buy, evidence.p_gate), _valuation(data, result.times)
        traded = evidence.tester, evidence.rule, signals, result.first
        tests.append(MarketTest(data.market, *traded, valuation, proven))
        about = {"verdict": evidence.verdict.outcome, "trainings": len(evidence.windows)}
        account.describe(data, about, pricing_caveats(result.quotes))
        account.walks[data.market.name] = Walk.of(evidence)
    tester = account.tester(tests)
    return account.finish("Walk-forward", tester, tester.run())


class _Setup:
    """What the three tests share, from their options to their result."""

    def __init__(
        self,
        bars: AccountBars,
        options: AccountOptions,
        *,
        models: File | None = None,
        bundle: str | None = None,
        training: dict[str, Any] | None = None,
        label: Label | None = None,
    ) -> None:
        """With `training`, the markets are walked forward and need no bundles."""
        chosen = {key: options.get(key) for key in ("balance", "currency")}
        overrides = combined(
            options.get("settings"), {"account": chosen, "training": training or {}}
        )
        self.settings = settings = load_config(options.get("config"), overrides).settings
        self._options, start = options, as_server_time(options.get("start"))
        load = partial(
            _load_with_named_notes,
            settings,
            symbol=options.get("symbol"),
            models=as_path(models),
            needs_bundle=training is None,
            bundle=bundle,
            start=start if training is None else settings.training.start,
            until=as_server_time(options.get("until")),
        )
        self.markets, self._max_volumes = [], {}
        for data in load_markets(settings, bars, options.get("market"), load):
            self._max_volumes[data.market.name] = data.market.risk.max_volume
            market = with_functions(data.market, options.get("features", ()), label)
            self.markets.append(data._replace(market=at_volume(market, options.get("volume"))))
        self.bundles: list[Bundle] = []
        self.walks: dict[str, Walk] = {}
        self._terms = _account_terms(settings, self.markets, options.get("real", False))
        self._drawdown = _as_money(options.get("drawdown"), self._terms.balance)
        self._about: dict[str, dict[str, Any]] = {}
        self._caveats: dict[str, list[str]] = defaultdict(list)  # the markets that each is about
        check_outputs(options.get("trades"), options.get("report"))

    def bundle_test(self, data: MarketData, bundle_id: str | None) -> MarketTest:
        if bundle_id and len(self.markets) > 1:
            raise InputError("--bundle names one market's bundle. Add --market, or leave it out.")
        with _about_market(data):
            test = bundle_test(data, bundle_id, self._options.get("start"))
        manifest, times = test.bundle.manifest, test.tester.bars.time
        self.bundles.append(test.bundle)
        about = {"verdict": manifest.verdict.outcome, "bundle": manifest.id}
        self.describe(data, about, test.caveats())
        valuation = _valuation(data, times[test.first :])
        proven = _proven_at(times, manifest, data.registry.index())
        traded = test.tester, manifest.rule, test.signals, test.first
        return MarketTest(data.market, *traded, valuation, proven)

    def describe(self, data: MarketData, about: dict[str, Any], caveats: list[str]) -> None:
        self._about[data.market.name] = about
        for caveat in (*data.caveats, *caveats):
            self._caveats[caveat].append(data.market.name)

    def tester(self, tests: list[MarketTest]) -> AccountTester:
        return AccountTester(tests, self.settings, self._terms)

    def finish(self, title: str, tester: AccountTester, run: AccountRun) -> AccountTestResult:
        traded = AccountResult.of(tester, run)
        result = AccountTestResult(
            **{field.name: getattr(traded, field.name) for field in fields(traded)},
            title=title,
            about=self._about,
            walks=self.walks,
            challenge=study_challenge(tester, traded.days)
            if self.settings.funded.applies
            else None,
            suggestion=suggest_sizes(tester, self._drawdown, self._max_volumes)
            if self._drawdown
            else None,
            caveats=[f"{', '.join(names)}: {text}" for text, names in self._caveats.items()],
        )
        if trades := self._options.get("trades"):
            result.write_csv(trades)
        if report := self._options.get("report"):
            result.write_report(report)
        return result


def _load_with_named_notes(settings: Settings, **options: Any) -> MarketData:
    with collected_notes() as notes:
        data = load_market_data(settings, **options)
    for text in notes:
        note(f"{data.market.name}: {text}")
    return data


def _account_terms(settings: Settings, markets: list[MarketData], real: bool) -> AccountTerms:
    chosen, valuer = settings.account, markets[0].valuer
    terminals = valuer.terms
    netting = bool(terminals and terminals.netting) if chosen.netting is None else chosen.netting
    if netting:
        check_one_market_a_symbol([data.market for data in markets])
    return AccountTerms(
        balance=valuer.balance,
        currency=valuer.currency,
        leverage=chosen.leverage or (terminals and terminals.leverage) or DEFAULT_LEVERAGE,
        netting=netting,
        real=real,
    )


def _valuation(data: MarketData, times: Ints) -> Valuation:
    with _about_market(data):
        valuation = data.valuation(times)
    data.market.check_volume(valuation.instrument)
    return valuation


def _proven_at(times: Ints, manifest: Manifest, index: Index) -> NDArray[np.bool_]:
    """Whether the real-money gate is open, by the trainings that had ended before each time."""
    proven = np.zeros(len(times), bool)
    for last_bar in sorted({manifest.last_bar, *(run.last_bar for run in index.trainings)}):
        if last_bar >= manifest.last_bar:
            known = [run for run in index.trainings if run.last_bar <= last_bar]
            then = index.model_copy(update={"trainings": known, "history": [manifest.id]})
            proven[times > to_seconds(last_bar)] = not real_money_block(manifest, then.newest)
    return proven


def _as_money(drawdown: float | str | None, balance: float) -> float | None:
    if drawdown is None:
        return None
    text, amount = str(drawdown).strip(), math.nan
    with suppress(ValueError):
        amount = float(text.removesuffix("%")) * (balance / 100 if text.endswith("%") else 1)
    if not 0 < amount <= balance:
        raise InputError(
            "--drawdown takes money, such as 500, or a share of the balance, such as 5%, and at "
            f"most the whole balance. It was given {text!r}."
        )
    return amount


@contextmanager
def _about_market(data: MarketData) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{data.market.name}: {error}") from None


def _part_done(progress: Progress, done: int, count: int, share: float) -> None:
    progress((done + share) / count)
