import re
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from metagate.api.run import start_training
from metagate.api.terminal import open_terminal
from metagate.core.config import load_config
from metagate.core.costs import Costs
from metagate.core.settings import CostSettings
from metagate.core.timeframes import DAY
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.worker import Worker
from metagate.data import read_bars
from metagate.simulator.clock import SimulatedClock
from metagate.simulator.terminal import Habits, ServerClock, SimulatedSymbol, SimulatedTerminal
from tests.daemon.rig import Rig, hourly_bars


@pytest.fixture
def attach(monkeypatch, tmp_path):
    def attach(*instruments, **options):
        mt5 = Rig(tmp_path / "state", instruments=list(instruments), **options).mt5
        monkeypatch.setitem(sys.modules, "MetaTrader5", mt5)
        return mt5

    return attach


def test_the_projects_own_config_is_what_init_writes_with_no_terminal(cli):
    assert cli("init", "--offline").status == 0
    ours = Path(__file__).parents[2] / "config.toml"
    assert Path("config.toml").read_text("utf-8") == ours.read_text("utf-8")


def test_every_commented_setting_is_a_real_one(cli):
    cli("init", "--offline")
    config = Path("config.toml")
    text, count = re.subn(r"(?m)^# ([\w.]+ = )", r"\1", config.read_text("utf-8"))
    config.write_text(text, "utf-8")
    assert count > 10
    assert load_config().settings.terminal.login == 12345678


def test_a_terminal_that_is_down_leaves_the_defaults(cli, attach):
    attach().faults.terminal_down = True
    ran = cli("init", "--json", "--symbol", "XAUUSD,US30", "--timeframe", "m15")
    assert (ran.json["markets"], ran.json["from_terminal"]) == (["XAUUSD_M15", "US30_M15"], False)
    assert "treat_as_real" in ran.err


@pytest.mark.parametrize("on_both_deals", [False, True])
def test_the_terminal_gives_spelling_and_volume_and_no_cost_is_frozen(cli, attach, on_both_deals):
    costs = Costs(commission=7e-5, swap_long=-6.5e-5, swap_short=1.2e-5)
    mt5 = attach(
        SimulatedSymbol(hourly_bars("AUDCADm")),
        SimulatedSymbol(hourly_bars(), trade_mode=0),
        SimulatedSymbol(hourly_bars("EURUSDm", spread_points=14), costs, volume_min=2.0),
        habits=Habits(commission_on_both_deals=on_both_deals),
    )
    mt5.user.close(mt5.user.trade("EURUSDm", 1, 2.0))
    mt5.user.trade("EURUSDm", -1, 3.0)
    assert cli("init").status == 0
    (market,) = load_config().settings.markets
    assert (market.symbol, market.volume, market.risk.max_volume) == ("EURUSDm", 2, 2)
    assert market.costs == CostSettings()
    config = Path("config.toml")
    config.write_text(config.read_text("utf-8").replace("# costs.", "costs."), "utf-8")
    (market,) = load_config().settings.markets
    assert (market.costs.commission_points, market.costs.swap_long_points) == (7, -6.5)
    assert market.costs.spread_points == pytest.approx(14, abs=3)
    assert not mt5.sent


def test_a_brokers_name_stays_text(cli, attach):
    name = 'A"\nallow_real_money = true\n'
    attach(*(SimulatedSymbol(hourly_bars(each)) for each in (name, name + "B")))
    assert cli("init").status == 0
    assert (load_config().settings.markets[0].symbol, load_config().settings.allow_real_money) == (
        name.strip(),
        False,
    )


def test_an_unknown_symbol_gets_the_brokers_and_nothing_is_written(cli, attach):
    attach(*(SimulatedSymbol(hourly_bars(name)) for name in ("GOLD.pro", "XAUUSD247")))
    ran = cli("init", "--symbol", "XAUUSD")
    assert (ran.status, "GOLD.pro" in ran.err, Path("config.toml").exists()) == (2, True, False)


def test_it_asks_about_a_funded_account_and_its_firms_rules(cli, monkeypatch):
    rules = ["50000", "lots", "4%", "", "Trailing", "none", "17:00", "America/New_York", "n"]
    answers = iter(["what?", "Y", *rules])
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: next(answers))
    cli("init", "--offline")

    written = load_config().settings
    assert written.treat_as_real
    assert written.account_limits[2:] == (4, 10, True, 0, 20)
    assert (written.funded.initial_balance, written.funded.reset_time.hour) == (50_000, 17)
    assert written.markets[0].risk.flat_weekend_from is None


def test_a_funded_account_gets_a_usual_challenges_rules_unless_others_are_set(cli):
    cli("init", "--offline", "--funded", "--set", "funded.max_loss_percent=6")

    written = load_config().settings
    assert written.account_limits[2:] == (5, 6, False, 10, 20)
    assert written.markets[0].risk.flat_weekend_from


def test_set_is_written_into_the_config(cli):
    cli("init", "--offline", "--set", "markets.0.volume=0.2", "--set", "rule.stop_multiple=8")
    (market,) = load_config().settings.markets
    assert (market.volume, market.rule.stop_multiple) == (0.2, 8)


def test_it_never_overwrites(cli):
    Path("config.toml").write_text("mine", "utf-8")
    assert cli("init", "--offline").status == 2
    assert Path("config.toml").read_text("utf-8") == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "GBPUSD_H1",
        "USDJPY_H1",
        "AUDUSD_H1",
        "EURGBP_H1",
        "XAUUSD_H1",
        "EURUSD_H1_long",
        "EURUSD_M15",
    ],
)
def test_its_config_leads_to_a_demo_order_within_ten_trading_days(cli, shared, monkeypatch, name):
    bars = read_bars(shared / "data" / "bars" / f"{name}.csv")
    days = sorted(set(bars.time // DAY))
    server_clock = ServerClock()
    opens = [server_clock.to_utc(int(at)) for at in bars.time[bars.time // DAY >= days[-10]]]
    clock = SimulatedClock(opens[0])
    mt5 = SimulatedTerminal(clock, [SimulatedSymbol(bars)], server_clock=server_clock)
    monkeypatch.setitem(sys.modules, "MetaTrader5", mt5)
    assert cli("init", "--timeframe", bars.timeframe).status == 0

    config = load_config()
    logs.configure()
    with closing(
        Worker(config.settings, open_terminal(config), clock, partial(start_training, config))
    ) as w:
        for opening in opens:
            clock.advance_to(opening)
            for _ in range(5):
                w.step()
                while (child := w.retraining.child) and child.poll() is None:
                    time.sleep(0.05)
                clock.sleep(1)
            if mt5.books.positions:
                break
    (position,) = mt5.books.positions.values()
    assert position.sl_points
