"""Rows of one firm or customer are not independent evidence."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks import coverage
from metagate import DoubleML, InputError, estimate_effect
from metagate.trainer.causal.inference import slopes
from metagate.trainer.causal.methods import METHODS
from tests.trainer.causal.tables import shop

LINEAR = {"outcome_model": LinearRegression(), "treatment_model": LogisticRegression()}


def panel(seed=0):
    return coverage.panel(np.random.default_rng(seed))


def test_the_field_panel_is_as_uncertain_as_its_sixty_firms(shared):
    table = pd.read_csv(shared / "data/field/panel.csv")
    found = estimate_effect(table, "y", "t", ["x", "year"])
    summary = found.summary()
    assert (summary["cluster"], summary["clusters"]) == ("firm", 60)
    firms = table.groupby("firm").mean()
    error_of_firms = np.sqrt(np.square(firms.groupby("t").y.sem()).sum())
    assert found.std_error == pytest.approx(error_of_firms, rel=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_clusters_its_errors_and_folds(method):
    table = panel()
    clustered, plain = (
        estimate_effect(table, "y", "d", "x0", method=method, cluster=cluster, **LINEAR)
        for cluster in ("firm", "none")
    )
    assert clustered.std_error > 1.7 * plain.std_error
    for train, test in clustered.fits.splits:
        assert not set(table.firm[train]) & set(table.firm[test])


@pytest.mark.parametrize(
    ("name", "label"),
    [("firm", int), ("gvkey", lambda k: 1000 + 7 * k), ("Kunde", "K{}".format), ("userId", float)],
)
def test_a_repeated_unit_is_found_whatever_it_is_called_in_an_uneven_shuffled_table(name, label):
    table = panel().sample(frac=0.7, random_state=0)
    table[name] = table.pop("firm").map(label)
    found = estimate_effect(table, "y", "d", "x0", **LINEAR)
    assert (
        found.std_error == estimate_effect(table, "y", "d", "x0", cluster=name, **LINEAR).std_error
    )
    assert f"same {name!r} are alike" in found.remarks[0]


def test_a_unit_whose_rows_are_not_alike_is_named_but_changes_nothing():
    table = shop(300)
    plain, found = (
        estimate_effect(rows, "spend", "coupon", ["age", "town"], **LINEAR)
        for rows in (table, table.assign(store=table.index % 30))
    )
    assert found.std_error == plain.std_error
    assert "'store' repeat" in found.remarks[0]


def test_a_unit_that_is_also_a_covariate_is_still_adjusted_for():
    rng, firm = np.random.default_rng(0), np.tile(np.arange(30), 12)
    level = rng.normal(size=30)[firm]
    d = level + rng.normal(size=360)
    table = pd.DataFrame({"firm": firm, "d": d, "y": 2 * d + 5 * level + rng.normal(size=360)})
    table["firm"] = table.firm.map("F{}".format)
    found = estimate_effect(table, "y", "d", "firm", cluster="firm")
    assert found.effect == pytest.approx(2, abs=0.25)


def test_clustered_slopes_match_the_jackknife():
    table = coverage.uneven_clusters(np.random.default_rng(0))
    y, d, clusters = table.y.to_numpy(), table[["x0"]].to_numpy(), pd.factorize(table.place)[0]
    (found,) = slopes(y, d, clusters=clusters)
    without = [slopes(y[clusters != k], d[clusters != k])[0].value for k in set(clusters)]
    assert found.std_error == pytest.approx(np.linalg.norm(np.subtract(without, found.value)))


def test_an_estimator_takes_groups():
    table = panel()
    fitted = DoubleML(**LINEAR).fit(table[["x0"]], table.y, table.d, groups=table.firm)
    assert fitted.std_error_ == estimate_effect(table, "y", "d", "x0", **LINEAR).std_error


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"cluster": "frim"}, "Did you mean 'firm'"),
        ({}, {"cluster": "d"}, "named twice"),
        ({"firm": lambda t: t.firm % 3}, {"cluster": "firm"}, "makes 3 clusters"),
        ({"firm": lambda t: t.firm.mask(t.index == 4)}, {"cluster": "firm"}, "has no value"),
        ({}, {"folds": 61}, "Folds must be 2 to 60"),
    ],
)
def test_a_wrong_cluster_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        estimate_effect(panel().assign(**change), "y", "d", "x0", **options)


@pytest.mark.slow
@pytest.mark.parametrize(("world", "method"), [("panel", "dml"), ("uneven-clusters", "aipw")])
def test_clustered_intervals_cover_the_truth(world, method):
    covered = [coverage.trial(world, seed, [method])[0][0] for seed in range(5000, 5120)]
    assert 0.89 <= np.mean(covered) < 1
