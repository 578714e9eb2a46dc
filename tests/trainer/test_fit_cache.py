import numpy as np
import pytest

import metagate
from metagate.core.registry import MAIN, META
from metagate.simulator.markets import generate
from metagate.trainer.learning import boosting
from metagate.trainer.learning.cache import FIT_CACHE, FitCache
from metagate.trainer.recipes import shapes

BARS = generate(2_120, edge=1)
FIRST, SECOND = np.arange(4.0), np.arange(4.0) + 1


def fitted_anew(path, *requests):
    """Makes the requests as one training would, and returns which of them had to be fitted."""
    cache, fitted = FitCache(path), []
    for number, (settings, values) in enumerate(requests):

        def fit(number=number, values=values):
            fitted.append(number)
            return {"twice": 2 * values}

        assert cache.get(fit, settings, values)["twice"].tolist() == (2 * values).tolist()
    cache.save()
    return fitted


def test_a_fit_is_made_again_if_anything_that_it_reads_differs(tmp_path):
    fitted_anew(tmp_path / "cache", ("a", FIRST))
    requests = ("a", FIRST), ("b", FIRST), ("a", SECOND), ("a", FIRST.reshape(2, 2))

    assert fitted_anew(tmp_path / "cache", *requests) == [1, 2, 3]


def test_only_the_last_trainings_fits_are_kept(tmp_path):
    for values in (FIRST, SECOND):
        fitted_anew(tmp_path / "cache", ("a", values))

    assert fitted_anew(tmp_path / "cache", ("a", FIRST), ("a", SECOND)) == [0]


@pytest.mark.parametrize("kept", [0, 20, 100, -1])
def test_a_damaged_file_only_costs_a_fit(tmp_path, kept):
    path = tmp_path / "cache"
    fitted_anew(path, ("a", FIRST))
    path.write_bytes(path.read_bytes()[:kept])

    assert fitted_anew(path, ("a", FIRST)) == [0]
    assert fitted_anew(path, ("a", FIRST)) == []


def test_a_retraining_fits_only_what_is_new_and_equals_a_fresh_one(tmp_path, monkeypatch):
    before = metagate.train(BARS[:2_000], tmp_path / "cached")
    fresh = metagate.train(BARS, tmp_path / "fresh")
    fits, bin_edges = [], shapes.bin_edges
    monkeypatch.setattr(shapes, "bin_edges", lambda *given: fits.append(1) or bin_edges(*given))
    boosts, boost = [], boosting.boost
    monkeypatch.setattr(boosting, "boost", lambda *a, **k: boosts.append(1) or boost(*a, **k))

    cached = metagate.train(BARS, tmp_path / "cached")

    assert (before.path.parent / FIT_CACHE).is_file()
    assert len(fits) <= 2 < len(cached.evidence.windows)
    assert 1 <= len(boosts) <= 2
    assert cached.manifest.verdict == fresh.manifest.verdict
    assert cached.manifest.rule == fresh.manifest.rule
    np.testing.assert_array_equal(cached.evidence.p_gate, fresh.evidence.p_gate)
    for name in (MAIN, META):
        assert (cached.path / name).read_bytes() == (fresh.path / name).read_bytes()
