from datetime import datetime

import numpy as np
import pytest

from metagate.core.timeframes import Timeframe, to_datetime
from metagate.simulator.markets import generate, write_export


@pytest.mark.parametrize("timeframe", Timeframe)
def test_bars_are_valid_and_end_where_asked(timeframe):
    bars = generate(300, timeframe=timeframe, end=datetime(2024, 1, 3))
    assert len(bars) == 300
    assert (np.diff(bars.time) >= timeframe.seconds).all()
    assert (
        0 < (datetime(2024, 1, 3) - to_datetime(bars.time[-1])).total_seconds() <= timeframe.seconds
    )
    assert (bars.high >= np.maximum(bars.open, bars.close)).all()
    assert (bars.low <= np.minimum(bars.open, bars.close)).all()


def test_the_market_closes_at_weekends():
    assert {to_datetime(time).weekday() for time in generate(500).time} == {0, 1, 2, 3, 4}


def test_only_a_planted_edge_makes_moves_predictable():
    def foresight(edge):
        close = np.log(generate(50_000, seed=3, edge=edge).close)
        return np.corrcoef(close[8:-1] - close[:-9], np.diff(close)[8:])[0, 1]

    assert abs(foresight(0)) < 0.02
    assert foresight(0.5) < -0.08


def test_an_export_has_the_terminals_layout(tmp_path):
    bars = generate(2, digits=3, price=150)
    header, first, *_ = write_export(bars, tmp_path / "a.csv").read_bytes().decode().split("\r\n")
    row = dict(zip(header.split("\t"), first.split("\t"), strict=True))
    assert (row["<DATE>"], row["<TIME>"], row["<OPEN>"]) == ("2015.01.05", "00:00:00", "150.000")
    assert (float(row["<CLOSE>"]), row["<SPREAD>"]) == (bars.close[0], "10")
