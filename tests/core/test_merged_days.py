from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import metagate
from metagate.core.merged_days import find_merged_days, without_merged_days
from metagate.core.timeframes import DAY, HOUR, Timeframe
from metagate.simulator.markets import generate, write_export


def with_merged_days(bars, days):
    """The bars with each of their first `days` daily bars merged in, and the rows of those."""
    starts = np.flatnonzero(bars.time % DAY == 0)[: days + 1]
    rows, changed = starts[:-1], {}
    for name, merge in {"high": np.maximum, "low": np.minimum, "volume": np.add}.items():
        changed[name] = getattr(bars, name).copy()
        changed[name][rows] = merge.reduceat(changed[name], starts)[:-1]
    return replace(bars, **changed), rows


@pytest.mark.parametrize("timeframe", [Timeframe.M15, Timeframe.H1, Timeframe.H4])
@pytest.mark.parametrize("seed", range(3))
def test_merged_days_are_found_and_true_bars_are_left_alone(timeframe, seed):
    true = generate(20_000, seed=seed, timeframe=Timeframe.M15).resampled(timeframe)
    spoilt, rows = with_merged_days(true, 100)

    found = find_merged_days(spoilt)
    mended = without_merged_days(spoilt, found)

    assert len(find_merged_days(true)) == 0
    assert set(rows) <= set(found)
    assert len(found) <= len(rows) + 15
    assert (mended.high <= true.high).all()
    assert (mended.low >= true.low).all()
    assert mended.volume.max() <= true.volume.max()


def test_the_same_bars_are_found_in_another_time_zone():
    spoilt, rows = with_merged_days(generate(3_000), 60)

    found = find_merged_days(replace(spoilt, time=spoilt.time - 7 * HOUR))

    assert set(rows) <= set(found)
    assert found.tolist() == find_merged_days(spoilt).tolist()


def test_bars_and_training_both_say_so(cli):
    write_export(with_merged_days(generate(1_500), 40)[0], Path("EURUSD_H1.csv"))

    assert "high and low of the whole day" in cli("bars", "EURUSD_H1.csv").out
    assert "high and low of the whole day" in cli("train", "--bars", "EURUSD_H1.csv").err


def test_a_real_history_with_merged_days_is_not_proven_on_h4(shared, tmp_path):
    bars = metagate.read_bars(shared / "data/book/EURUSD_H1.csv").resampled(Timeframe.H4)

    verdict = metagate.train(bars, tmp_path, until="2020-01-01").manifest.verdict

    assert verdict.outcome != "proven"


def test_a_scan_says_so_once_and_an_account_names_the_market(cli):
    Path("bars").mkdir()
    for seed, symbol in enumerate(("EURUSD", "GBPUSD")):
        bars = with_merged_days(generate(1_500, seed=seed), 100)[0]
        write_export(bars, Path(f"bars/{symbol}_H1.csv"))

    scanned = cli("scan", "--bars", "bars").err
    walked = cli("walk-forward", "--bars", "bars", "--every", "13w").err

    assert "EURUSD_H1, GBPUSD_H1: From 2015-01-05" in scanned
    assert scanned.count("whole day") == 1
    assert "GBPUSD_H1: From 2015-01-05" in walked
