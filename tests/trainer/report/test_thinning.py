from hypothesis import given
from hypothesis import strategies as st

from metagate.html.charts import Series
from metagate.simulator.markets import generate
from metagate.trainer.report.thinning import merged_candles, thinned


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=200), st.integers(1, 20))
def test_a_thinned_curve_keeps_its_ends_and_extremes(values, stretches):
    thin = list(thinned(Series("", range(len(values)), values), stretches).y)

    assert len(thin) <= 2 * stretches + 4
    assert (thin[0], thin[-1]) == (values[0], values[-1])
    assert (min(thin), max(thin)) == (min(values), max(values))


def test_a_long_history_stays_within_its_candles_and_keeps_single_bars_where_asked():
    bars = generate(20_000)
    candles = merged_candles(bars, bars.time[5_000::7], 2_000)

    assert len(candles.time) <= 2_000
    assert sum(candles.lengths) == len(bars)
    assert (min(candles.low), max(candles.high)) == (bars.low.min(), bars.high.max())
    assert {*bars.time[4_950:5_050], *bars.time[-100:]} <= {*candles.time}
