"""The daemon keeps out of its bundle's thin times, and gathers the quotes that price a test."""

import os
from datetime import datetime

import numpy as np

from metagate.api.quote_history import fetch_quote_history
from metagate.core.config import load_config
from metagate.core.costs import Costs
from metagate.core.quote_samples import read_sample_file, read_samples, samples_path
from metagate.core.rule import BUY, FLAT, Limits
from metagate.core.thin_times import ThinTimes
from metagate.core.timeframes import DAY, HOUR, to_seconds
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.data.quote_history import sample_quote_history
from metagate.simulator.markets import generate
from metagate.simulator.price_path import RolloverSpread
from metagate.simulator.remote import serve
from metagate.simulator.terminal import Habits, SimulatedSymbol
from metagate.trainer.backtest import tester
from metagate.trainer.hours.thin import find_hours
from tests.daemon.rig import hourly_bars
from tests.quoted import as_bars, quotes


def sample_history(rig):
    broker, (market,) = MT5Broker(rig.mt5, rig.settings.terminal), rig.settings.markets
    broker.connect()
    broker.subscribe(market.symbol)
    broker.quote(market.symbol)
    sample_quote_history(broker, market, rig.settings.state_dir)


def test_no_order_goes_out_in_a_thin_time_and_status_says_so(make_rig):
    rig = make_rig().start(hours=find_hours(hourly_bars()))
    rig.signal = BUY

    assert rig.skip_to(datetime(2024, 1, 10, 1), seconds=3).exposure == []
    assert "thin time" in rig.why()
    assert "Wed 02:00" in rig.why()
    assert rig.next_bar(seconds=3).exposure == [0.1]
    assert rig.why() is None


def test_flatten_does_not_wait_for_a_thin_time_to_end(make_rig):
    rig = make_rig().start(hours=find_hours(hourly_bars())).next_bar(BUY)
    rig.signal = FLAT

    assert rig.skip_to(datetime(2024, 1, 10)).exposure == [0.1]
    assert rig.command("flatten").exposure == []


def test_a_daily_entry_and_exit_wait_for_the_thin_time_to_end(make_rig):
    bars = generate(300, timeframe="D1", end=datetime(2024, 3, 1))
    rig = make_rig(instruments=[SimulatedSymbol(bars)]).start(hours=find_hours(bars))

    assert rig.next_bar(BUY).exposure == []
    assert rig.skip_to(datetime(2024, 1, 10, 2)).exposure == [0.1]
    assert rig.next_bar(FLAT).exposure == [0.1]
    assert rig.skip_to(datetime(2024, 1, 11, 2)).exposure == []


def test_the_first_quote_of_each_quarter_hour_is_kept(make_rig):
    symbol = SimulatedSymbol(hourly_bars(), extra_spread_points=7)
    rig, quarter = make_rig(instruments=[symbol]).start(), to_seconds(datetime(2024, 1, 9, 10, 15))
    rig.skip_to(quarter - 3, seconds=20)

    (sample,) = read_samples(rig.settings.state_dir, "EURUSD_H1", symbol.bars)
    assert (sample["time"], round(sample["spread"] * 1e5)) == (quarter, 17)


def test_ticks_show_a_thin_time_that_the_bars_do_not(make_rig):
    bars = hourly_bars()
    symbol = SimulatedSymbol(bars, rollover_spread=RolloverSpread(90, 9 * HOUR - 60, 600))
    rig = make_rig(instruments=[symbol], habits=Habits(seconds_between_ticks=30))
    nine = np.array([to_seconds(datetime(2024, 1, 10, 9))])
    assert not any(start <= 9 * 60 + 2 * 1440 < stop for start, stop in find_hours(bars).thin)

    sample_history(rig)
    path = samples_path(rig.settings.state_dir, "EURUSD_H1", "ticks")
    size = path.stat().st_size
    sample_history(rig)

    assert path.stat().st_size == size
    bars.samples = read_samples(rig.settings.state_dir, "EURUSD_H1", bars)
    assert ThinTimes(find_hours(bars), HOUR).at(nine).all()


def test_a_daily_market_is_sampled_from_intraday_bars_even_without_ticks(make_rig):
    hourly, daily = as_bars(quotes(), "H1"), as_bars(quotes(), "D1")
    config = {"markets": [{"symbol": "EURUSD", "timeframe": "D1"}]}
    options = {"start": datetime(2021, 2, 12, 12), "habits": Habits(tick_history_seconds=0)}
    rig = make_rig(config, [SimulatedSymbol(hourly)], **options)

    sample_history(rig)

    daily.samples = read_samples(rig.settings.state_dir, "EURUSD_D1", daily)
    priced = tester.Tester(daily, Costs(1e-5), Limits(), find_hours(daily)).quotes
    assert not priced.approximate
    assert priced.bid[1] == hourly.open[hourly.time == daily.time[1] + 2 * HOUR]


def test_a_terminal_that_blocks_on_ticks_is_given_up(make_rig, tmp_path, monkeypatch, capsys):
    rig = make_rig(habits=Habits(seconds_between_ticks=30))
    (tmp_path / "config.toml").write_text('[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"')
    config = load_config(tmp_path / "config.toml")
    (market,) = config.settings.markets
    path = samples_path(config.settings.state_dir, market.name, "ticks")
    with serve(rig.mt5) as served:
        for name, value in served.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.syspath_prepend(served.environment["PYTHONPATH"].split(os.pathsep)[0])

        rig.mt5.faults.slow_calls["copy_ticks_range"] = DAY
        fetch_quote_history(config, market, patience_seconds=2)
        assert "slow to give its ticks" in capsys.readouterr().err
        assert not len(read_sample_file(path))

        rig.mt5.faults.slow_calls.clear()
        fetch_quote_history(config, market, patience_seconds=600)
        assert len(read_sample_file(path)) > 35 * 96
