import time

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor

import metagate
from benchmarks import coverage
from metagate import InputError, Match, estimate_effect
from metagate.trainer.causal.methods import METHODS
from tests.trainer.causal.tables import ADJUSTING, shop

LINEAR = {"outcome_model": LinearRegression(), "treatment_model": LinearRegression()}
PENSIONS = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]


@pytest.mark.parametrize(
    ("name", "outcome", "treatment", "covariates", "method", "published", "error"),
    [
        ("401k", "net_tfa", "e401", PENSIONS, "dml", 9110, 1328),
        ("401k", "net_tfa", "e401", PENSIONS, "aipw", 7713, 1328),
        ("lalonde", "re78", "treat", "all", "dml", 1794, 670),
        ("bonus", "log_inuidur1", "tg", "all", "dml", -0.079, 0.036),
    ],
)
def test_published_effects(shared, name, outcome, treatment, covariates, method, published, error):
    table = pd.read_csv(shared / f"data/causal/{name}.csv")
    found = estimate_effect(table, outcome, treatment, covariates, method=method)
    assert found.effect == pytest.approx(published, abs=error / 2)
    assert found.std_error == pytest.approx(error, rel=0.2)
    assert found.randomisation[0].looks_random == (name != "401k")


@pytest.mark.parametrize("method", ["t", "x"])
def test_ihdp_s_known_effects(shared, method):
    table = pd.read_csv(shared / "data/causal/ihdp.csv")
    covariates = [f"x{k}" for k in range(1, 26)]
    found = estimate_effect(table, "y_factual", "treatment", covariates, method=method)
    truth = table.mu1 - table.mu0
    assert found.att.value == pytest.approx(4.0, abs=0.15)
    assert np.sqrt(np.mean((found.unit_effects - truth) ** 2)) < 0.85 * truth.std()


@pytest.mark.parametrize("method", ADJUSTING)
def test_every_method_removes_the_confounding(method):
    table = shop()
    found = estimate_effect(table, "spend", "coupon", "all", method=method)
    assert found.naive[0].value > 4
    assert found.effect == pytest.approx(2, abs=0.25)
    if method != "dml":
        assert found.att.value == pytest.approx(2 + table.age[table.coupon == 1].mean(), abs=0.2)
        assert np.corrcoef(found.unit_effects, table.age)[0, 1] > 0.7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "method"),
    [("linear", "aipw"), ("curved", "dml"), ("varying", "match"), ("serial-amount", "dml")],
)
def test_intervals_cover_the_truth(world, method):
    """Few runs, so a wide band; `python -m benchmarks.coverage` has the precise figures."""
    covered = [coverage.trial(world, seed, [method])[0][0] for seed in range(5000, 5120)]
    assert 0.89 <= np.mean(covered) < 1


def test_dependent_rows_widen_the_error_unasked_but_sorting_does_not():
    series = coverage.serial_amount(np.random.default_rng(0))
    shuffled = series.sample(frac=1, random_state=0)
    ordered, mixed, *sorted_ = (
        estimate_effect(table, "y", "d", "all", outcome_model=LinearRegression())
        for table in (series, shuffled, *(shuffled.sort_values(by) for by in ("y", "d", "x0")))
    )
    assert ordered.std_error > 1.5 * mixed.std_error
    assert not any(found.fits.serial for found in (mixed, *sorted_))


def test_several_treatments_and_a_treatment_with_several_values():
    rng, table = np.random.default_rng(1), shop()
    table["price"] = table.age + rng.normal(size=600)
    table["mail"] = rng.choice(["long", "none", "brief"], 600)
    table["y"] = table.age - 3 * table.price + (table.mail == "long") + rng.normal(size=600) / 4
    found = estimate_effect(table, "y", ["price", "mail"], ["age"]).summary()["effects"]
    assert {one["treatment"]: one["effect"] for one in found} == pytest.approx(
        {"price": -3, "mail = brief": 0, "mail = long": 1}, abs=0.08
    )


@pytest.mark.parametrize(
    "words", [("no", "yes"), ("Untreated", "Treated"), ("placebo", "drug"), (1, 2), (False, True)]
)
def test_two_values_of_any_spelling_are_a_binary_treatment(words):
    table = shop(200)
    spelled = table.assign(coupon=table.coupon.map(dict(enumerate(words))))
    plain, found = (
        estimate_effect(rows, "spend", "coupon", "all", **LINEAR) for rows in (table, spelled)
    )
    assert found.effect == plain.effect


def test_ids_and_free_text_in_a_sorted_table_change_nothing():
    table = shop(200).sort_values("coupon")
    labelled = table.assign(
        n=range(200), userId=np.arange(200) ** 2, note=table.age.map("#{}".format)
    )
    plain, found = (estimate_effect(rows, "spend", "coupon", "all") for rows in (table, labelled))
    assert found.effect == plain.effect
    assert "'n', 'userId', 'note'" in found.remarks[0]


def test_one_confounder_among_many_columns_is_not_shrunk_away():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(200, 150)))
    table["d"] = table[0] + rng.normal(size=200)
    table["y"] = 2 * table.d + 2 * table[0] + rng.normal(size=200)
    assert estimate_effect(table, "y", "d", "all").effect == pytest.approx(2, abs=0.15)


def test_units_of_measure_change_nothing():
    table = shop(300)
    rescaled = table.assign(spend=table.spend * 1e-7, age=table.age * 1e5 + 1.7e9)
    plain, found = (estimate_effect(rows, "spend", "coupon", "all") for rows in (table, rescaled))
    assert found.effect * 1e7 == pytest.approx(plain.effect, rel=0.005)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"age": lambda t: t.age.mask(t.index == 6)}, {}, "'age' has no value in 1 .* row 7"),
        ({"town": lambda t: t.town.mask(t.index > 9)}, {}, "'town' has no value"),
        ({"spend": lambda t: t.spend.mask(t.index == 0, np.inf)}, {}, "'spend' is infinite"),
        ({"age": lambda t: t.age.astype(object).mask(t.index == 3, "?")}, {}, "'age' holds numb"),
        ({"coupon": 1}, {}, "treatment 'coupon' is constant"),
        ({"spend": 1}, {}, "outcome 'spend' is constant"),
        ({"spend": lambda t: t.town}, {}, "outcome 'spend' holds text"),
        ({"coupon": lambda t: t.index == 0}, {}, "Only one row"),
        ({"coupon": lambda t: t.age > 0.2}, {}, "no overlap.* from 'age', so"),
        ({"coupon": lambda t: t.town == "Rome"}, {"method": "x"}, "no overlap.* from 'town', so"),
        ({"coupon": lambda t: t.age.abs() > 0.7}, {}, "no overlap.*'age'"),
        ({"z": lambda t: np.cos(t.index), "coupon": lambda t: t.age > t.z}, {}, "from 'age', 'z'"),
        ({"coupon": lambda t: 2 * t.age + (t.town == "Oslo")}, {}, "no overlap.*'age'"),
        ({"twice": lambda t: 1 - t.coupon}, {"treatment": ["coupon", "twice"]}, "'twice' follows"),
        ({}, {"treatment": "age", "method": "aipw"}, "two values, but 'age'"),
        ({}, {"treatment": ["age", "coupon"], "method": "r"}, "one treatment"),
        ({}, {"covariates": ["agee"]}, "Did you mean 'age'"),
        ({}, {"covariates": ["spend"]}, "'spend' is named twice"),
        ({"who": lambda t: t.index.map("#{}".format)}, {"covariates": "who"}, "'who' has 300 diff"),
        ({}, {"folds": 1}, "Folds must be 2 to 300"),
        ({}, {"folds": "time", "gap": 300}, "smaller gap"),
        ({}, {"folds": [(range(300), range(300))]}, "never on a training row"),
        ({}, {"method": "aipv"}, "Did you mean 'aipw'"),
        ({}, {"outcome_model": LogisticRegression()}, "is a classifier"),
        ({}, {"method": "match", "matching": Match(["age"])}, "no overlap.*'age'"),
    ],
)
def test_a_table_that_cannot_answer_is_refused_by_name(change, options, message):
    usual = {"treatment": "coupon", "covariates": "all"}
    with pytest.raises(InputError, match=message):
        estimate_effect(shop(300).assign(**change), "spend", **usual | options)


def test_the_user_must_choose_the_covariates_since_one_may_follow_from_the_treatment():
    table = shop(200).assign(points=lambda t: t.spend + np.cos(t.index))
    with pytest.raises(InputError, match=r"Choose the covariates.*treatment changes.*'points'"):
        estimate_effect(table, "spend", "coupon")
    unadjusted = estimate_effect(table, "spend", "coupon", "none")
    assert unadjusted.effect == pytest.approx(unadjusted.naive[0].value, rel=0.01)


def test_the_pension_table_is_not_adjusted_for_what_eligibility_causes(shared):
    with pytest.raises(InputError, match="Choose the covariates"):
        estimate_effect(pd.read_csv(shared / "data/causal/401k.csv"), "net_tfa", "e401")


CELLS = st.sampled_from([(0, 1), (0, 1, 5.5, -3), ("a", "b"), ("a", "b", "c"), (7,), (1e-9, 4e9)])


@settings(max_examples=80)
@given(
    st.integers(3, 14),
    st.lists(CELLS, min_size=2, max_size=5),
    st.sampled_from([*METHODS]),
    st.integers(0, 999),
)
@pytest.mark.filterwarnings("error")
def test_any_tiny_table_gets_an_estimate_or_a_message(tmp_path_factory, rows, kinds, method, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"c{k}": rng.choice(cells, rows) for k, cells in enumerate(kinds)})
    try:
        found = estimate_effect(table, "c0", "c1", "all", method=method)
    except InputError:
        return
    found.plot(tmp_path_factory.getbasetemp() / "tiny.html")
    low, high = found.interval()
    assert -np.inf < low <= found.effect <= high < np.inf


@pytest.mark.parametrize(
    ("how", "scipy"),
    [
        (Match(), {"metric": "euclidean"}),
        (Match(metric="minkowski", power=1, neighbours=3), {"metric": "minkowski", "p": 1}),
        (Match(metric="mahalanobis"), {"metric": "mahalanobis"}),
        (Match(exact=["town"]), {"metric": "euclidean"}),
    ],
)
def test_matches_are_those_of_a_search_through_all_pairs(how, scipy):
    table = shop(120).assign(pay=lambda t: 900 * t.age + 400 * np.sin(t.index))
    found = estimate_effect(
        table, "spend", "coupon", ["age", "pay"], method="match", matching=how, **LINEAR
    )
    z, d, y = table[["age", "pay"]].transform(lambda x: x / x.std()), table.coupon, table.spend
    barred = d.to_numpy()[:, None] == d.to_numpy()
    if how.exact:
        barred |= table.town.to_numpy()[:, None] != table.town.to_numpy()
    nearest = np.where(barred, np.inf, cdist(z, z, **scipy)).argsort()[:, : how.neighbours]
    assert found.unit_effects == pytest.approx((2 * d - 1) * (y - y.to_numpy()[nearest].mean(1)))


def test_uplift_finds_the_four_kinds_of_customer():
    rng = np.random.default_rng(0)
    kind = rng.choice(["never", "only if treated", "only if left alone", "always"], 800)
    mailed = rng.random(800) < 0.5
    buys = (kind == "always") | (kind == np.where(mailed, "only if treated", "only if left alone"))
    table = pd.DataFrame({"kind": kind, "mailed": mailed, "buys": buys ^ (rng.random(800) < 0.05)})
    found = estimate_effect(table, "buys", "mailed", "all", method="t")
    uplift = found.uplift()
    assert (uplift.groups == kind).all()
    assert uplift.gain.max() == pytest.approx(0.25 * 0.9, abs=0.04)
    assert uplift.gain[-1] == pytest.approx(found.effect)


@pytest.mark.parametrize("folds", [None, "loo"])
def test_the_randomisation_check_passes_a_coin_and_fails_a_choice(folds):
    def check(table):
        return estimate_effect(table, "spend", "coupon", method="naive", folds=folds).randomisation

    tossed = [
        check(shop(60, seed).assign(coupon=np.random.default_rng(99 + seed).integers(2, size=60)))
        for seed in range(1, 21)
    ]
    assert sum(not found.looks_random for (found,) in tossed) <= 2
    chosen = [check(shop(140, seed))[0] for seed in range(5)]
    assert sum(found.looks_random for found in chosen) <= 1  # it misses about one in twelve
    assert np.median([abs(one.balance[0].after / one.balance[0].before) for one in chosen]) < 0.5


@pytest.mark.parametrize(
    "name", ["DoubleML", "AIPW", "SLearner", "TLearner", "XLearner", "RLearner", "Matching"]
)
def test_estimators_follow_scikit_learn_s_conventions(name):
    table, line = shop(200), LinearRegression()
    estimator = clone(getattr(metagate, name)(line, RidgeClassifier()).set_params(folds=3))
    assert estimator.fit(table[["age", "town"]], table.spend, table.coupon) is estimator
    assert estimator.ci_low_ < estimator.effect_ < estimator.ci_high_ < 3
    assert not hasattr(estimator.outcome_model, "coef_")
    if name in ("TLearner", "XLearner", "RLearner"):
        new = pd.DataFrame({"town": ["Oslo", "Bern"], "age": [-1, 1]})
        assert estimator.predict(new) == pytest.approx([1, 3], abs=0.6)


def test_any_learner_is_accepted_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, quick = shop(), {"iterations": 30, "depth": 3, "verbose": False}
    models = CatBoostRegressor(**quick), CatBoostClassifier(**quick), KNeighborsRegressor(50)
    estimator = metagate.RLearner(*models).fit(table[["age"]].to_numpy(), table.spend, table.coupon)
    assert np.diff(estimator.predict([[-1], [1]])) > 0.5
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("model", [None, CatBoostRegressor(iterations=5, verbose=False)])
def test_catboost_fits_never_overlap_since_that_can_crash_the_process(monkeypatch, model):
    running, most, train = [], [], CatBoost._train

    def counted(self, *arguments):
        running.append(self)
        time.sleep(0.01)
        most.append(len(running))
        train(self, *arguments)
        running.pop()

    monkeypatch.setattr(CatBoost, "_train", counted)
    estimate_effect(shop(300), "spend", "coupon", "all", outcome_model=model)
    assert most == [1] * 10
