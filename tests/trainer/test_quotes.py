"""A test never claims a better price than an order would have got."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from metagate.core.manifest import MarketClock
from metagate.core.market_clock import market_time
from metagate.core.rule import Limits, Rule
from metagate.core.settings import CostSettings
from metagate.core.timeframes import DAY, HOUR, WEEK
from metagate.simulator.markets import generate
from metagate.trainer.backtest import tester
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.hours.thin import find_hours
from tests.quoted import POINT, USUAL, as_bars, as_samples, met_at, quotes
from tests.trainer.making import prepared

FIRST = 110


def on(bars, **costs):
    resolved = resolve_costs(CostSettings(**costs), bars)
    return tester.Tester(bars, resolved, Limits(), find_hours(bars))


def harvest(market, testing):
    """The points that buying at the best time of the week and selling at the best one gain on the
    mid price, which is a random walk."""
    bars = testing.bars
    mid = bars.open + met_at(market, bars.time)["spread"].to_numpy() / 2 * POINT
    slots, orders = bars.time % WEEK, []
    summer = market_time(MarketClock(0, "America/New_York"), bars.time) > bars.time
    for signal in (np.arange(len(bars)) % 2, np.random.default_rng(0).integers(2, size=len(bars))):
        run = testing.run(Rule(reverse=True), signal * 1.0, np.ones(len(bars)), FIRST)
        trades = run.trades[:-1]
        for end, side in (("entry", trades["side"]), ("exit", -trades["side"])):
            bar = trades[f"{end}_bar"]
            gain = side * (mid[bar] - trades[f"{end}_price"]) / POINT
            order = {"summer": summer[bar], "side": side, "slot": slots[bar], "gain": gain}
            orders.append(pd.DataFrame(order))
    gains = pd.concat(orders).groupby(["summer", "side", "slot"])["gain"]
    best = gains.mean()[gains.size() > 10].groupby(["summer", "side"]).max()
    return best.groupby("summer").sum().max()


@pytest.mark.parametrize("spreads", [True, False])
@pytest.mark.parametrize("timeframe", ["M15", "H1", "H4", "D1"])
@pytest.mark.parametrize("zone", ["server", "UTC", "Europe/Berlin", "Etc/GMT-2", "Asia/Tokyo"])
def test_no_fixed_times_of_the_week_harvest_the_dip(zone, timeframe, spreads):
    market = quotes(zone)
    bars = as_bars(market, timeframe, spreads=spreads)
    unaware = tester.Tester(bars, resolve_costs(CostSettings(), bars), Limits())

    assert harvest(market, on(bars)) < 0
    if not spreads:
        assert harvest(market, unaware) > USUAL


def test_nor_does_the_open_of_a_session():
    market = quotes(shares=True)

    assert harvest(market, on(as_bars(market, "M15", spreads=False))) < 0


def test_the_spread_of_a_fill_is_close_to_the_true_one():
    market = quotes("UTC")
    estimated = on(as_bars(market, "H1")).quotes
    true = met_at(market, as_bars(market, "H1").time)["spread"].to_numpy()

    assert 0 <= (estimated.spread - true)[~estimated.dipped].mean() < 1.5


def test_a_fill_pays_the_wider_of_two_bars_and_a_zero_is_its_hours_latest_spread():
    bars = generate(1_200, spread_points=10)
    bars.spread[[130, 154]] = 30, 0
    estimated = on(bars).quotes

    assert estimated.spread[129:133].tolist() == [10, 30, 30, 10]
    assert estimated.spread[153:157].tolist() == [10, 30, 30, 10]
    assert estimated.source == "the bars"


def test_without_recorded_spreads_the_default_follows_the_price():
    bars = generate(2_000, spread_points=0)
    bars.open[1_000:] *= 10
    bars.close[1_000:] *= 10
    estimated = on(bars).quotes

    assert estimated.usual_spread[1_500] == pytest.approx(bars.open[1_500] / POINT * 1.2e-4, abs=1)
    assert estimated.source == "a default"
    assert not on(bars, spread_points=0).quotes.spread_within.any()


def test_a_shorts_take_profit_does_not_fill_in_the_dip():
    bars = generate(FIRST + 60, start=pd.Timestamp("2015-01-05"))
    bars.open[:] = bars.close[:] = 1.1
    bars.high[:], bars.low[:] = 1.1005, 1.0995
    rule, selling = Rule(take_profit_multiple=0.7), np.zeros(len(bars))

    def exit_reason(hour):
        dipped = replace(bars, low=np.where(bars.time % DAY == hour * HOUR, 1.0990, bars.low))
        return on(dipped).run(rule, selling, selling + 1, FIRST).rows()[0]["exit_reason"]

    assert [exit_reason(hour) for hour in (12, 23, 0)] == ["take_profit", "end", "end"]


def test_real_quotes_price_their_own_bars_and_correct_the_others():
    market = quotes()
    bars, latest = as_bars(market, "H1"), market[-96 * 20 :]
    seen = latest.assign(spread=np.where(latest.index.hour == 9, 25, latest["spread"]))
    before, after = on(bars).quotes, on(replace(bars, samples=as_samples(seen))).quotes
    at_nine = bars.time % DAY == 9 * HOUR

    assert after.spread[at_nine][-20:].tolist() == [25] * 20
    assert after.spread[at_nine].mean() == pytest.approx(25, abs=1)
    assert after.spread[~at_nine].mean() == pytest.approx(before.spread[~at_nine].mean(), abs=0.5)
    assert "the terminal's quotes" in after.source


def test_a_daily_order_is_priced_when_it_is_sent():
    market = quotes()
    bars = replace(as_bars(market, "D1"), samples=as_samples(market))
    monday = (bars.time - 4 * DAY) % WEEK == 0
    true = met_at(market, bars.time + np.where(monday, 3, 2) * HOUR)
    estimated = on(bars, spread_points=1).quotes

    assert np.array_equal(estimated.bid, true["bid"])
    assert np.array_equal(estimated.spread, true["spread"])
    assert not estimated.approximate


def test_daily_bars_alone_must_survive_a_delay_and_give_no_label_at_the_weeks_open():
    daily, _ = prepared(generate(1_500, timeframe="D1"))
    hourly, _ = prepared(generate(1_500))
    signal = np.arange(1_500.0)
    fills, _ = daily.steps(range(daily.first, 1_500))

    assert (daily.delayed(signal)[9], hourly.delayed(signal)[9]) == (8, 9)
    assert set((daily.bars.time[fills] // DAY + 3) % 7) == {1, 2, 3, 4}


def test_a_result_says_which_spreads_it_paid():
    bars = generate(1_000, spread_points=USUAL)
    p_buy = np.arange(1_000) % 7 < 3
    summary = on(bars).run(Rule(), p_buy * 1.0, np.ones(1_000), FIRST, 990).summary()

    assert (summary["spread_source"], summary["mean_spread"]) == ("the bars", USUAL * POINT)


@pytest.mark.parametrize("recipe", ["default", "article"])
def test_a_dip_reaches_no_feature_and_no_label(recipe):
    bars = generate(3_000)
    hour, depth = bars.time % DAY // HOUR, np.random.default_rng(0).integers(90, size=3_000) * POINT
    opening, closing = bars.open - depth * (hour < 2), bars.close - depth * np.isin(hour, (23, 0))
    low = np.minimum.reduce([bars.low, opening, closing])
    clean, _ = prepared(bars, recipe)
    dipped, _ = prepared(replace(bars, open=opening, close=closing, low=low), recipe)
    fills, ends = dipped.steps(range(dipped.first, 3_000))

    assert dipped.columns.tobytes() == clean.columns.tobytes()
    assert np.array_equal(dipped.bid[[fills, ends]], clean.bid[[fills, ends]])
    assert np.array_equal(dipped.undipped.close[10:], clean.undipped.close[10:])
