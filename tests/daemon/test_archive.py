"""The archive follows the broker's history, and never mixes two versions of it."""

from dataclasses import replace

import numpy as np
import pytest

from metagate.api.market_data import load_market_data
from metagate.core.archive import archive_path, extend_archive, read_archive
from metagate.core.rule import BUY
from metagate.core.settings import CostSettings
from metagate.core.timeframes import DAY, HOUR, to_seconds
from metagate.simulator.markets import generate
from metagate.simulator.terminal import SimulatedSymbol
from tests.daemon.rig import START, hourly_bars

NOW = to_seconds(START)
SMALL = {"training": {"history_bars": 500, "min_bars": 500}}


def archived(rig):
    """What a retraining would be given now."""
    rig.command("retrain").run(4).trainings[-1].fail()
    rig.run(2)
    return read_archive(archive_path(rig.settings.state_dir, "EURUSD_H1")).bars


def test_restamped_history_gives_the_archive_of_a_fresh_folder(make_rig):
    bars = hourly_bars()
    share = bars[np.isin(bars.time % DAY // HOUR, range(9, 16))]
    rig = make_rig(SMALL, [SimulatedSymbol(share)]).start()
    before = archived(rig)

    rig.mt5.back_office.change_time_zone(1)
    after = archived(rig.run(10))

    assert np.array_equal(after.time, before.time + HOUR)
    (copy,) = rig.settings.state_dir.glob("bars/replaced/*.npz")
    assert np.array_equal(read_archive(copy).bars.time, before.time)
    assert str(copy) in rig.heard("history_rewritten")[0]


def test_a_bar_that_the_broker_deleted_or_spoilt_leaves_the_archive(make_rig):
    rig = make_rig(SMALL).start()
    before = archived(rig)

    rig.mt5.back_office.remove_bars("EURUSD", NOW - 5 * HOUR, NOW - 4 * HOUR)
    rig.mt5.instruments["EURUSD"].bad_data.bars[NOW - 8 * HOUR] = {"low": 0.0}

    assert set(before.time) - set(archived(rig).time) == {NOW - 5 * HOUR, NOW - 8 * HOUR}
    assert not rig.heard("history_rewritten")


def shifted(bars, rows, seconds):
    time = bars.time.copy()
    time[rows] += seconds
    return replace(bars, time=time)


def scaled(bars, factor):
    return replace(bars, **{c: getattr(bars, c) * factor for c in ("open", "high", "low", "close")})


@pytest.mark.parametrize("timeframe", ["M5", "H1", "H4", "D1"])
@pytest.mark.parametrize(
    ("change", "rewritten"),
    [
        (lambda bars: shifted(bars, slice(None), HOUR), True),
        (lambda bars: shifted(bars, slice(150), -HOUR), True),
        (lambda bars: scaled(bars, 0.5), True),
        (lambda bars: scaled(bars, 1 + 1e-6), False),
        (lambda bars: bars[np.r_[:100, 200 : len(bars)]], False),
        (lambda bars: bars[:0], False),
    ],
    ids=["restamped", "restamped in part", "split", "corrected", "holed", "empty"],
)
def test_older_bars_are_kept_unless_history_was_rewritten(tmp_path, timeframe, change, rewritten):
    bars, path = generate(1_000, timeframe=timeframe), tmp_path / "bars.npz"
    extend_archive(path, bars[:900], CostSettings())

    stored, set_aside = extend_archive(path, change(bars[400:]), CostSettings())

    assert (bool(set_aside), stored.time[0] > bars.time[0]) == (rewritten, rewritten)


def test_unsound_bars_that_were_stored_earlier_are_dropped(tmp_path):
    bars, path = generate(300), tmp_path / "bars.npz"
    spoilt = shifted(replace(bars, low=bars.low.copy())[:200], -1, 30 * DAY)
    spoilt.low[20] = 0
    extend_archive(path, spoilt, CostSettings())

    stored = extend_archive(path, bars[100:], CostSettings(), bars.time[-1]).bars

    assert np.array_equal(stored.time, np.delete(bars.time, 20))


def test_settings_in_points_keep_their_size_when_the_broker_adds_a_digit(make_rig):
    points = {"costs": {"commission_points": 7}, "risk": {"max_spread_points": 30}}
    rig = make_rig(SMALL | points).start()
    archived(rig)

    rig.mt5.back_office.add_digit("EURUSD")
    archived(rig.start())

    assert load_market_data(rig.settings).cost_settings().commission_points == 70
    assert rig.next_bar(BUY).exposure == [0.1]
    assert "costs.commission_points = 7 counts as 70" in rig.heard("digits_changed")[0]
    rig.config["costs"] = {"commission_points": 80}
    assert load_market_data(rig.start().settings).cost_settings().commission_points == 80
