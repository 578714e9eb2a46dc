"""Each first-day trouble is found and named, and a test order leaves nothing behind."""

import re
import sys

import pytest

from metagate.core.costs import Costs
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.doctor.examination import examine
from metagate.simulator.terminal import Outcome, SimulatedAccount, SimulatedSymbol
from tests.daemon.rig import hourly_bars

EURUSD = {"symbol": "EURUSD", "timeframe": "H1"}


def findings(rig, test_order=False):
    settings = rig.settings
    terminal = MT5Broker(rig.mt5.for_another_process(), settings.terminal)
    return list(examine(settings, lambda: terminal, rig.clock, test_order))


def troubles(rig, test_order=False):
    found = findings(rig, test_order)
    return [f"{f.status} {f.check}: {f.message}" for f in found if f.status != "ok"]


def only_trouble(rig, test_order=False):
    (trouble,) = troubles(rig, test_order)
    return trouble


def test_a_sound_set_up_passes_and_sends_nothing(rig):
    assert troubles(rig) == []
    assert {f.check for f in findings(rig)} >= {"account", "clock", "EURUSD_H1 bundle"}
    assert not rig.mt5.sent


def test_every_missing_permission_is_listed_at_once(make_rig):
    rig = make_rig(account=SimulatedAccount(trade_allowed=False, trade_expert=False))
    rig.mt5.faults.algo_trading_off = rig.mt5.faults.api_trading_off = True
    for word, trouble in zip(("Algo", "API", "investor", "robots"), troubles(rig), strict=True):
        assert word in trouble


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"account": SimulatedAccount(demo=False)}, "fail account.*allow_real_money"),
        ({"config": {"treat_as_real": True}}, "fail account.*allow_real_money"),
        ({"account": SimulatedAccount(balance=50)}, "fail EURUSD_H1 volume.*margin"),
        ({"config": {"markets": [EURUSD | {"volume": 0.015}]}}, "fail.*steps of 0.01"),
        ({"config": {"markets": [EURUSD | {"risk_percent": 0.001}]}}, "fail.*risk_percent"),
        ({"config": {"markets": [EURUSD | {"symbol": "eurusd"}]}}, "fail.*It has EURUSD"),
        ({"config": {"markets": [EURUSD | {"timeframe": "D1"}]}}, "fail.*history.*training needs"),
        ({"max_bars": 1_000}, "fail.*history.*Max bars in chart"),
        ({"max_bars": 5_000}, "warn.*history.*Max bars in chart"),
        ({"config": {"costs": {"spread_points": 1}}}, "warn.*costs.spread_points"),
    ],
)
def test_a_trouble_is_named_with_its_remedy(make_rig, options, expected):
    assert re.match(expected, only_trouble(make_rig(**options)))


def test_a_symbol_that_only_quotes_points_to_its_twin(make_rig):
    instruments = [
        SimulatedSymbol(hourly_bars(), trade_mode=0),
        SimulatedSymbol(hourly_bars("EURUSD.a")),
    ]
    assert "EURUSD.a" in only_trouble(make_rig({"markets": [EURUSD]}, instruments))


def test_a_commission_that_the_config_understates_is_found(make_rig):
    symbols = [SimulatedSymbol(hourly_bars(), Costs(commission=7e-5))]
    rig = make_rig({"costs": {"commission_points": 2}}, symbols)
    rig.mt5.user.close(rig.mt5.user.trade("EURUSD", 1, 1.0))
    assert "assume 2 points, but the broker's is 7" in only_trouble(rig)


def test_a_swap_that_makes_no_sense_is_found(make_rig):
    rig = make_rig()
    rig.mt5.instruments["EURUSD"].bad_data.symbol_info["swap_short"] = 5_000.0
    assert "costs.swap_short_points" in only_trouble(rig)


@pytest.mark.parametrize(
    ("seconds", "status"), [(300, "fail"), (-86_400 * 3, "fail"), (7 * 3600, "warn")]
)
def test_a_wrong_host_clock(make_rig, seconds, status):
    rig = make_rig()
    rig.clock.jump(seconds)
    assert only_trouble(rig).startswith(f"{status} clock")


def test_a_stale_quote_says_nothing_of_the_clock(make_rig):
    rig = make_rig()
    rig.mt5.set_quotes_flowing(False)
    rig.clock.sleep(1_000)
    assert "unchecked" in only_trouble(rig)


def test_bundles_are_checked_even_with_no_terminal(make_rig):
    rig = make_rig()
    (rig.store().folder / rig.write_bundle() / "main.onnx").write_bytes(b"")
    rig.mt5.faults.terminal_down = True
    unreachable, damaged = troubles(rig)
    assert "Cannot reach the terminal" in unreachable
    assert "is damaged" in damaged


@pytest.mark.parametrize("hedging", [True, False])
@pytest.mark.parametrize(
    "outcomes",
    [
        [],
        [Outcome(None, fills=1), Outcome(None, fills=1)],
        [Outcome(10008, fills=1, after_seconds=30), Outcome(10012, fills=1, after_seconds=25)],
        [Outcome(10004), Outcome(10009, fills=1), Outcome(10006)],
    ],
)
def test_a_test_order_opens_once_and_ends_flat(make_rig, hedging, outcomes):
    instrument = SimulatedSymbol(hourly_bars(), trade_stops_level=2_000)
    rig = make_rig(None, [instrument], account=SimulatedAccount(hedging=hedging))
    rig.mt5.faults.outcomes.extend(outcomes)
    assert troubles(rig, test_order=True) == []
    rig.clock.sleep(100)
    fills = [(deal.type, deal.volume) for deal in rig.mt5.books.deals.records if deal.volume]
    assert (fills, rig.positions) == ([(0, 0.01), (1, 0.01)], [])


@pytest.mark.parametrize(
    "options",
    [
        {"account": SimulatedAccount(demo=False)},
        {"account": SimulatedAccount(demo=False), "config": {"allow_real_money": True}},
        {"config": {"treat_as_real": True, "allow_real_money": True}},
    ],
)
def test_no_test_order_goes_to_real_money(make_rig, options):
    rig = make_rig(**options)
    assert troubles(rig, test_order=True)[-1].startswith("fail test order")
    assert not rig.mt5.sent


@pytest.mark.parametrize("hedging", [True, False])
def test_a_test_order_leaves_other_positions_alone(make_rig, hedging):
    rig = make_rig(account=SimulatedAccount(hedging=hedging))
    rig.mt5.user.trade("EURUSD", -1, 0.5)
    assert len(troubles(rig, test_order=True)) == (0 if hedging else 1)
    assert rig.exposure == [-0.5]


def test_a_position_that_will_not_close_is_reported_and_closed_next_time(make_rig):
    rig = make_rig()
    rig.mt5.faults.outcomes.extend([Outcome(10009, fills=1), *[Outcome(10006)] * 3])
    assert "did not close" in only_trouble(rig, test_order=True)
    assert rig.positions[0].sl_points
    assert (troubles(rig, test_order=True), rig.positions) == ([], [])


def test_the_command_reports_by_its_status(cli, make_rig, monkeypatch):
    mt5 = make_rig().mt5
    monkeypatch.setitem(sys.modules, "MetaTrader5", mt5)
    monkeypatch.setattr("metagate.core.clock.SYSTEM_CLOCK", mt5.clock)
    cli("init")
    assert cli("doctor", "--json").json["ok"]
    assert "FAIL  alerts" in cli("doctor", "--set", "alerts.urls=['nonsense']").out
    mt5.faults.algo_trading_off = True
    ran = cli("doctor")
    assert (ran.status, "FAIL  trading: Algo Trading is off" in ran.out) == (1, True)


FIRM = {"initial_balance": 10_000, "max_daily_loss_percent": 5, "max_loss_percent": 10}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"funded": {}}, "No firm's limit is set"),
        ({"treat_as_real": False}, "calls itself a demo"),
        ({"funded": FIRM | {"initial_balance": None}}, "Set funded.initial_balance"),
        ({"funded": FIRM | {"initial_balance": 100_000}}, "does not fit these rules"),
        ({"funded": FIRM | {"initial_balance": 9_000, "profit_target_percent": 8}}, "target"),
        ({"markets": [EURUSD | {"volume": 1.0}]}, "One stop would lose"),
        ({"bars": {"server_zone": "UTC"}}, "bars.server_zone"),
    ],
)
def test_a_firms_rules_are_held_against_the_account(make_rig, change, words):
    sound = {"treat_as_real": True, "allow_real_money": True, "funded": FIRM}
    expected = troubles(make_rig(sound))

    (trouble,) = set(troubles(make_rig(sound | change))) - set(expected)

    assert words in trouble
    assert not any("firm" in each for each in expected)
