"""Several markets as one account."""

from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import metagate
from metagate.core.costs import Costs
from metagate.core.manifest import MarketHours
from metagate.core.registry import ModelRegistry
from metagate.core.rule import Rule
from metagate.core.timeframes import DAY, Timeframe, to_datetime, to_seconds
from metagate.simulator.markets import generate, write_export
from metagate.trainer.hours.thin import find_hours
from tests.bundles import NEVER, logistic_model, write_bundle

START = datetime(2024, 3, 4)
PRICES = {"EURUSD": (1.1, 5), "USDJPY": (150.0, 3), "EURJPY": (165.0, 3), "XAUUSD": (2_000.0, 2)}
RULE = Rule(stay_gate=0.25, reverse=True, stop_multiple=3.0, take_profit_multiple=4.0)


def lively_market(models, symbol, timeframe="H1", seed=0, days=12, thin=False, **fields):
    """Bars with holes, and a bundle that trades them often from `START` on."""
    (price, digits), seconds = PRICES[symbol], Timeframe(timeframe).seconds
    first = to_datetime(to_seconds(START) - max(170 * seconds, 4 * DAY))
    shape = {"symbol": symbol, "timeframe": timeframe, "price": price, "digits": digits}
    bars = generate(170 + (days + 3) * DAY // seconds, seed=seed, start=first, **shape)
    bars = bars[np.random.default_rng(seed).random(len(bars)) > 0.04]
    bars = bars[bars.time < to_seconds(START) + days * DAY]
    scale = 2 / np.diff(bars.close).std()
    described = {
        "symbol": symbol,
        "timeframe": timeframe,
        "digits": digits,
        "main": logistic_model((scale, 0)),
        "meta": logistic_model((scale, -scale / 4), 0.5),
        "rule": RULE,
        "costs": Costs(*(points * bars.point for points in (8, 3.5, 1, -4.25, 1.5))),
        "hours": find_hours(bars) if thin else MarketHours(),
    }
    write_bundle(ModelRegistry(models / f"{symbol}_{timeframe}"), START, **described | fields)
    return bars


def steady_market(models, symbol, digits, prices, side=1, **fields):
    """It enters on Monday with no costs and holds on. Each price lasts for one day."""
    bars = generate(
        120 + 24 * len(prices), symbol=symbol, digits=digits, start=datetime(2024, 2, 26)
    )
    bars.spread[:] = 0
    for column in (bars.open, bars.high, bars.low, bars.close):
        column[:] = np.repeat([prices[0]] * 5 + list(prices), 24)
    described = {"symbol": symbol, "digits": digits, "rule": Rule(), "costs": Costs()}
    described |= {"main": NEVER} if side < 0 else {}
    write_bundle(ModelRegistry(models / f"{symbol}_H1"), START, **described | fields)
    return bars


def assert_replay_agrees(bars, models, **options):
    tested = metagate.backtest_account(bars, models, **options)
    traded = metagate.replay_account(bars, models, **options)
    assert traded.rows() == tested.rows()
    assert traded.summary() == tested.summary()
    return tested


def sized(bars, **size):
    markets = [{"symbol": each.symbol, "timeframe": each.timeframe.value} | size for each in bars]
    return {"markets": markets, "risk": {"max_volume": 50}}


FIRMS = [
    {},
    {"max_daily_loss_percent": 3, "max_loss_percent": 9, "reset_zone": "Europe/Prague"},
    {"max_loss_percent": 8, "floor": "trailing", "profit_target_percent": 3, "no_weekends": True},
]


@settings(max_examples=8, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    timeframes=st.tuples(*[st.sampled_from(["H1", "H1", "H4", "D1"])] * 4),
    size=st.sampled_from([{"volume": 0.3}, {"volume": 2.0}, {"risk_percent": 1.5}]),
    account=st.fixed_dictionaries(
        {
            "netting": st.booleans(),
            "currency": st.sampled_from(["USD", "EUR"]),
            "max_daily_loss_percent": st.sampled_from([1.5, 100]),
            "max_drawdown_percent": st.sampled_from([9, 100]),
            "max_open_positions": st.sampled_from([2, 10]),
            "leverage": st.sampled_from([30, 500]),
        }
    ),
    funded=st.sampled_from(FIRMS),
    costs=st.sampled_from([{}, {"commission_per_lot": 7}]),
    thin=st.booleans(),
)
def test_any_account_trades_alike_in_backtest_and_replay(
    seed, timeframes, size, account, funded, costs, thin
):
    with TemporaryDirectory() as folder:
        bars = [
            lively_market(Path(folder), symbol, timeframe, seed + number, thin=thin)
            for number, (symbol, timeframe) in enumerate(zip(PRICES, timeframes, strict=True))
        ]
        chosen = sized(bars, **size) | {"account": account, "funded": funded, "costs": costs}
        assert_replay_agrees(bars, folder, settings=chosen)


@pytest.mark.parametrize("netting", [False, True])
def test_halts_and_risk_percent_give_the_same_trades_and_money(tmp_path, netting):
    markets = [("EURUSD", "H1"), ("USDJPY", "H1"), ("EURJPY" if netting else "EURUSD", "H4")]
    bars = [lively_market(tmp_path, *market, seed) for seed, market in enumerate(markets)]
    limits = {"netting": netting, "max_daily_loss_percent": 3, "max_drawdown_percent": 12}

    result = assert_replay_agrees(
        bars, tmp_path, settings=sized(bars, risk_percent=2) | {"account": limits}
    )

    assert {halt.name for halt in result.halts} == {"daily_loss", "drawdown"}
    assert len({row["volume"] for row in result.rows()}) > 10


def test_trailing_stops_and_sessions_trade_alike_in_an_account(tmp_path):
    hours = {"entry_from": 8 * 3600, "entry_until": 20 * 3600, "close_at_session_end": True}
    rules = {"EURUSD": RULE._replace(trailing_multiple=0.7), "USDJPY": RULE._replace(**hours)}
    bars = [lively_market(tmp_path, symbol, days=5, rule=rule) for symbol, rule in rules.items()]

    rows = assert_replay_agrees(bars, tmp_path, settings=sized(bars, risk_percent=0.2)).rows()

    assert {"stop", "session_end"} <= {row["exit_reason"] for row in rows}


def test_markets_may_begin_and_end_at_different_times(tmp_path):
    early, late = (lively_market(tmp_path, symbol, days=19) for symbol in ("EURUSD", "XAUUSD"))
    weekly = lively_market(tmp_path, "USDJPY", "W1", days=40)
    bars = [early[:200], late[220:], weekly]

    result = assert_replay_agrees(bars, tmp_path, settings=sized(bars, risk_percent=2))

    assert all(len(market.trades) for market in result.markets.values())


def test_three_currencies_match_a_sum_on_paper(tmp_path):
    swap = Costs(swap_long=-0.02)
    bars = [
        steady_market(tmp_path, "EURUSD", 5, [1.10, 1.10, 1.25]),
        steady_market(tmp_path, "USDJPY", 3, [150.0, 160.0, 128.0], costs=swap),
        steady_market(tmp_path, "EURGBP", 5, [0.85, 0.84, 0.80], side=-1),
    ]
    chosen = {"costs.commission_per_lot": 6}

    result = assert_replay_agrees(
        bars, tmp_path, balance=100_000, currency="EUR", volume=0.1, settings=chosen
    )

    # Each market holds 10,000 units and pays 0.60 EUR of commission.
    # EURUSD: 0.15 x 10,000 = 1,500 USD, at 1.25 USD a euro.
    # USDJPY: -22 x 10,000 = -220,000 JPY, at 128 x 1.25 = 160 JPY a euro. Two nights cost 200 JPY
    #   each, at 160 x 1.10 = 176 and at 160 JPY a euro, which is 1.136 + 1.25 EUR.
    # EURGBP: 0.05 x 10,000 = 500 GBP, at 0.80 GBP a euro.
    summary = result.summary()
    profits = [own["profit"] for own in summary["markets"].values()]
    assert profits == [1_199.40, -1_377.99, 624.40]
    assert (summary["profit"], summary["final_balance"]) == (445.81, 100_445.81)
    assert result.equity[-1] == pytest.approx(100_445.81)
    assert summary["months"] == {"2024-03": 445.81}
    # Tuesday: 100,000 JPY less the swap at 176, and 100 GBP at 0.84. Wednesday is the rest.
    assert summary["worst_day"] == {"day": "2024-03-06", "profit": -238.48}


def test_exposure_adds_up_over_the_markets_that_share_a_currency(tmp_path):
    bars = [
        steady_market(tmp_path, "EURUSD", 5, [1.10, 1.11, 1.10]),
        steady_market(tmp_path, "GBPUSD", 5, [1.30, 1.31, 1.30]),
    ]

    summary = metagate.backtest_account(bars, tmp_path, volume=0.1).summary()

    exposure = summary["largest_exposure"]
    assert (exposure["currency"], exposure["amount"]) == ("USD", -24_000)
    assert summary["correlations"]["EURUSD_H1"]["GBPUSD_H1"] == 1
    assert summary["max_drawdown_money"] == 200


def test_a_stop_out_closes_the_position_and_margin_refuses_the_next(tmp_path):
    bars = [
        steady_market(tmp_path, "EURUSD", 5, [1.0, 0.9925, 0.9925]),
        steady_market(tmp_path, "GBPUSD", 5, [1.0, 1.0, 1.0]),
    ]
    limits = {"account.max_daily_loss_percent": 100, "account.max_drawdown_percent": 100}

    result = assert_replay_agrees(bars, tmp_path, balance=1_200, volume=1, settings=limits)

    assert [(row["exit_reason"], row["profit"]) for row in result.rows()] == [("stop_out", -750)]
    assert result.skipped["GBPUSD_H1"]["margin"] > 50


def test_real_money_enters_only_while_the_verdicts_known_then_are_proven(tmp_path):
    bars = [lively_market(tmp_path, "EURUSD", outcome="proven"), lively_market(tmp_path, "XAUUSD")]
    lost = datetime(2024, 3, 8)
    write_bundle(ModelRegistry(tmp_path / "EURUSD_H1"), lost, outcome="losing", promote=False)

    rows = assert_replay_agrees(bars, tmp_path, real=True, start="2024-03-01").rows()

    assert {row["market"] for row in rows} == {"EURUSD_H1"}
    assert all(START.isoformat() < row["entry_time"] <= lost.isoformat() for row in rows)


@pytest.mark.parametrize(
    ("prices", "endings"),
    [
        ([1.0, 1.0, 1.0, 1.11, 1.11], {"passed": 3, "unfinished": 2}),
        ([1.0, 1.0, 0.94, 0.94], {"failed": 2, "unfinished": 2}),
    ],
)
def test_the_share_of_start_dates_that_pass_a_challenge(tmp_path, prices, endings):
    bars = steady_market(tmp_path, "EURUSD", 5, prices, rule=Rule(stop_multiple=3))
    bars.high += 0.001
    firm = {"max_daily_loss_percent": 5, "max_loss_percent": 10, "profit_target_percent": 10}

    study = metagate.backtest_account(
        bars, tmp_path, volume=0.1, settings={"funded": firm}
    ).challenge

    assert {key: study[key] for key in endings} == endings
    assert study["pass_share"] == endings.get("passed", 0) / len(prices)


def test_the_suggested_volumes_give_the_drawdown_that_was_named(tmp_path):
    bars = [lively_market(tmp_path, symbol, days=60) for symbol in ("EURUSD", "USDJPY")]

    suggestion = metagate.backtest_account(bars, tmp_path, balance=1e5, drawdown="3%").suggestion

    volume = suggestion["markets"]["EURUSD_H1"]["volume"]
    rerun = metagate.backtest_account(bars, tmp_path, balance=1e5, volume=volume)
    assert 2_800 < rerun.drawdown_range[-1] <= 3_000


def test_the_range_of_drawdowns_counts_a_fall_that_is_made_good_within_the_day(tmp_path):
    bars = steady_market(tmp_path, "EURUSD", 5, [1.1] * 5)
    at_noon = bars.time % DAY == DAY // 2
    bars.low[at_noon] = bars.close[at_noon] = 1.099

    result = metagate.backtest_account([bars], tmp_path, volume=1)

    assert result.summary()["max_drawdown_money"] == 100
    assert result.drawdown_range == (100, 100, 100)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bars").mkdir()
    for symbol in ("EURJPY", "USDJPY", "XAUUSD"):
        bars = lively_market(tmp_path / "models", symbol)
        write_export(bars, tmp_path / "bars" / f"{symbol}_H1.csv")
    return tmp_path


def test_the_commands_take_a_folder_and_write_the_same_trades(cli, folder):
    source = ("--bars", "bars", "--models", "models", "--balance", "5000", "--volume", "0.05")

    tested = cli("backtest", *source, "--trades", "tested.csv", "--json").json
    printed = cli("replay", *source, "--trades", "traded.csv", "--drawdown", "500").out

    assert (folder / "tested.csv").read_text() == (folder / "traded.csv").read_text()
    assert list(tested["markets"]) == ["EURJPY_H1", "USDJPY_H1", "XAUUSD_H1"]
    assert f"{tested['final_balance']:,.2f} USD" in printed


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--bars", "bars/EURJPY_H1.csv", "--bars", "bars/XAUUSD_H1.csv"), "USDJPY"),
        (("--bars", "bars", "--bars", "bars/XAUUSD_H1.csv"), "given twice"),
        (("--bars", "bars", "--balance", "-5"), "balance"),
        (("--bars", "bars", "--volume", "0.015"), "steps of 0.01"),
        (("--bars", "bars", "--drawdown", "lots"), "--drawdown"),
        (("--bars", "bars", "--currency", "CHF"), "CHFJPY"),
        (("--bars", "models"), "no file of bars"),
    ],
)
def test_what_cannot_be_tested_is_refused_with_its_cause(cli, folder, options, words):
    ran = cli("backtest", *options, "--models", "models")

    assert (ran.status, words in ran.err) == (2, True)


def test_a_netting_account_refuses_two_markets_in_one_symbol(tmp_path):
    bars = [lively_market(tmp_path, "EURUSD", timeframe) for timeframe in ("H1", "H4")]

    with pytest.raises(metagate.InputError, match="netting"):
        metagate.backtest_account(bars, tmp_path, settings={"account.netting": True})


def test_a_walk_forward_trades_each_markets_own_signals(tmp_path):
    bars = [
        generate(5_000, edge=0.5, symbol=name, seed=len(name)) for name in ("EURUSD", "GBPUSD.r")
    ]
    options = {"every": timedelta(weeks=13), "volume": 0.01}

    account = metagate.walk_forward_account(bars, **options)

    alone = metagate.walk_forward(bars[1], **options).result.rows()
    assert alone
    assert account.markets["GBPUSD.r_H1"].rows() == alone


def test_a_calendar_and_related_symbols_trade_alike_in_an_account(tmp_path):
    files = [
        write_export(
            generate(4_150, edge=0.5, symbol=name, seed=seed, end=datetime(2024, 3, 9)),
            tmp_path / f"{name}_H1.csv",
        )
        for seed, name in enumerate(("EURUSD", "GBPUSD"))
    ]
    events = "".join(f"2024-03-05 {hour:02}:00,USD,high\n" for hour in range(24))
    (tmp_path / "events.csv").write_text(f"time,currency,impact\n{events}")
    calendar, models = {"risk.blackouts": str(tmp_path / "events.csv")}, tmp_path / "models"
    for file, related in zip(files, (["GBPUSD"], []), strict=True):
        metagate.train(file, models, until=START, settings={"training.related": related})

    result = assert_replay_agrees(files, models, settings=calendar)

    assert all(len(market.trades) for market in result.markets.values())
    assert result.rows() != metagate.backtest_account(files, models).rows()


@pytest.mark.parametrize("cause", ["pause", "blackout"])
def test_an_entry_that_waits_for_a_free_place_is_not_made_in_a_pause_or_blackout(tmp_path, cause):
    pause = {"pause_from": 4 * 3600 + 60, "pause_until": 6 * 3600} if cause == "pause" else {}
    bars = [
        lively_market(tmp_path, "XAUUSD", "M15", days=5, rule=Rule(enter_gate=0, max_age_bars=2)),
        lively_market(
            tmp_path, "EURUSD", "H4", days=5, rule=Rule(enter_gate=0, max_age_bars=1, **pause)
        ),
    ]
    chosen = sized(bars, volume=0.01) | {"account": {"max_open_positions": 1}}
    if cause == "blackout":
        events = "".join(f"2024-03-0{day} 04:31,EUR,high\n" for day in range(4, 9))
        (tmp_path / "events.csv").write_text(f"time,currency,impact\n{events}")
        chosen["risk"] |= {"blackouts": str(tmp_path / "events.csv")}

    assert_replay_agrees(bars, tmp_path, settings=chosen)


@pytest.mark.parametrize(
    ("size", "most", "volume", "drawdown"),
    [
        ({"volume": 0.1}, 0.1, 5.0, 9_000),  # --volume lifts the limit only for that test
        ({"risk_percent": 0.05}, 0.3, None, 6_000),
        ({"risk_percent": 1}, 0.5, None, 2_000),
    ],
)
def test_the_suggested_sizes_allow_for_the_largest_volume(tmp_path, size, most, volume, drawdown):
    bars = [lively_market(tmp_path, "EURUSD", days=30)]
    limits = {"account.max_daily_loss_percent": 100, "risk.max_volume": most}

    def tested(markets, **options):
        return metagate.backtest_account(bars, tmp_path, balance=1e5, settings=markets, **options)

    given = {"markets": sized(bars, **size)["markets"]} | limits
    sizes = tested(given, volume=volume, drawdown=drawdown).suggestion["markets"]["EURUSD_H1"]

    limits["risk.max_volume"] = sizes.pop("risk.max_volume", most)
    rerun = tested({"markets": sized(bars, **sizes)["markets"]} | limits)
    assert 0.9 * drawdown < rerun.drawdown_range[-1] < 1.1 * drawdown
