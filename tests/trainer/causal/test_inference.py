import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from metagate.trainer.causal.folds import k_fold, leave_one_out, time_blocks
from metagate.trainer.causal.inference import mean, slope, slopes


@pytest.mark.parametrize(
    ("rows", "memory", "serial"),
    [(60, 0, False), (500, 0, True), (300, 0.8, True), (2000, 0.95, True), (10_000, 0.9, True)],
)
def test_intervals_of_a_slope_cover_the_truth(rows, memory, serial):
    rng = np.random.default_rng(rows)
    covered = []
    for _ in range(1000):
        treatment, noise = lfilter([1], [1, -memory], rng.normal(size=(2, rows)))
        low, high = slope(2 * treatment + noise, treatment, serial=serial).interval()
        covered.append(low < 2 < high)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_slopes_match_the_sandwich_formula():
    rng = np.random.default_rng(0)
    d = rng.normal(size=(300, 2)) @ [[1, 0.5], [0, 1]]
    y = d @ [1, -2] + rng.normal(size=300) * d[:, 0]
    values = np.linalg.lstsq(d, y)[0]
    bread, scores = np.linalg.inv(d.T @ d), d * (y - d @ values)[:, None]
    errors = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    assert np.array(slopes(y, d))[:, :2] == pytest.approx(np.c_[values, errors])


def test_a_treatment_that_never_moves_is_no_evidence():
    assert slope(np.ones(9), np.zeros(9), serial=True).t == 0


def test_a_mean_of_repeated_rows_is_no_surer_than_the_rows():
    values = np.random.default_rng(1).normal(size=2000)
    repeated = mean(np.repeat(values, 50), serial=True)
    assert repeated.std_error == pytest.approx(mean(values).std_error, rel=0.15)


@given(st.integers(6, 80), st.integers(2, 6), st.integers(0, 5))
def test_folds_test_each_row_once_and_never_train_on_it(rows, count, gap):
    blocks = time_blocks(rows, count, gap)
    for folds in (k_fold(rows, count, gap, np.arange(rows) % 2), leave_one_out(rows), blocks):
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(rows))
        assert not any(set(train) & set(test) for train, test in folds)
    assert all((np.abs(train[:, None] - test) > gap).all() for train, test in blocks)


def test_the_verdict_s_imports_need_numpy_alone():
    code = "import sys, metagate.trainer.causal.inference; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "pandas", "sklearn", "catboost"} & set(loaded)
