from dataclasses import replace

import numpy as np

from metagate.core.quote_samples import append_samples, read_samples, sampled, samples_path
from metagate.simulator.markets import generate

BARS = generate(10)


def store(folder, source, bars, spread):
    samples = sampled(bars.time, bars.open, bars.open + spread)
    append_samples(samples_path(folder, "EURUSD_H1", source), samples)


def spreads(folder, bars=BARS):
    samples = read_samples(folder, "EURUSD_H1", bars)
    return None if samples is None else np.rint(samples["spread"] * 1e5).tolist()


def test_the_first_sound_tick_of_a_quarters_first_minute_is_its_sample():
    time = np.array([900, 901, 902, 1_900, 2_710, 2_711])
    bid, ask = np.array([0, 2, 3, 4, 5, 6.0]), np.array([1, 4, 4, 5, 4, 7.0])

    assert sampled(time, bid, ask).tolist() == [(900, 2, 2), (2_700, 6, 1)]


def test_the_best_source_wins_at_each_time(tmp_path):
    store(tmp_path, "intraday", BARS[:4], 1e-5)
    store(tmp_path, "live", BARS[2:3], 3e-5)
    store(tmp_path, "ticks", BARS[1:3], 2e-5)

    assert spreads(tmp_path) == [1, 2, 3, 1]


def test_a_write_that_a_crash_cut_short_costs_only_its_own_sample(tmp_path):
    store(tmp_path, "live", BARS[:2], 1e-5)
    path = samples_path(tmp_path, "EURUSD_H1", "live")
    path.write_bytes(path.read_bytes()[:-5])
    assert spreads(tmp_path) == [1]

    store(tmp_path, "live", BARS[2:3], 2e-5)
    assert spreads(tmp_path) == [1, 2]


def test_samples_from_before_a_split_are_dropped(tmp_path):
    assert spreads(tmp_path) is None
    store(tmp_path, "live", BARS, 1e-5)

    assert spreads(tmp_path, replace(BARS, low=BARS.low / 2, high=BARS.high / 2)) is None
