from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from catboost import CatBoostClassifier
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge

from metagate.core.feature_families import Role
from metagate.core.rule import BUY, FLAT, SELL, Limits, abstains, decide
from metagate.core.settings import ArticleSettings
from metagate.core.timeframes import DAY, HOUR, Timeframe
from metagate.simulator.markets import generate
from metagate.trainer.learning import ridge
from metagate.trainer.learning.cache import FitCache
from metagate.trainer.practice import practice_gate
from metagate.trainer.recipes import article, ensemble, forecasters, shapes
from metagate.trainer.recipes.base import equity, straightness
from metagate.trainer.recipes.calibration import TrackRecord
from tests.trainer.making import fitted, prepared, with_other_future


def later_trades(bars, start, **settings):
    dataset, recipe = prepared(bars, **settings)
    fit = fitted(dataset, recipe, start)
    return dataset.tester.run(fit.rule, *fit.models.signals(dataset.columns), start).trades


def test_miss_counting_matches_a_case_worked_out_on_paper():
    """The buy rows that were missed have a mean of (1 + 2 + 9) / 3 = 4, the sell rows of 10."""
    misses = np.array([0, 1, 2, 9, 0, 0, 5, 15])
    buy = np.array([True] * 4 + [False] * 4)

    def dropped(bad_fraction):
        return np.flatnonzero(article.often_missed(misses, buy, bad_fraction)).tolist()

    assert dropped(0.3) == [2, 3, 6, 7]  # above 1.2 and above 3
    assert dropped(0.5) == [3, 7]  # above 2 and above 5
    assert dropped(2.0) == [3]  # above 8 and above 20
    assert not article.often_missed(np.zeros(8, int), buy, 0.3).any()


def test_article_labels_drop_ties_and_flag_moves_that_do_not_pay():
    bars = generate(2_000, spread_points=10)
    bars.close[490:495] = 1.1, 1.1, 1.1001, 1.10021, 1.1
    dataset, _ = prepared(bars, "article")
    settings = ArticleSettings(min_horizon=1, max_horizon=1)

    rows, buy, pays = article.labels(dataset, range(490, 495), settings, np.random.default_rng(0))

    assert rows.tolist() == [491, 492, 493]
    assert buy.tolist() == [True, True, False]
    assert pays.tolist() == [False, True, True]


@pytest.mark.parametrize("name", ["default", "article"])
def test_later_bars_change_no_label_model_or_decision(name):
    bars = generate(3_000, edge=0.8)
    outcomes = []
    for own in (bars, with_other_future(bars, generate(3_000, seed=9), 2_200)):
        dataset, recipe = prepared(own, name, article={"trade": "best"})
        window, fit = range(dataset.first, 2_200), fitted(dataset, recipe, 2_200)
        labels = article.labels(dataset, window, ArticleSettings(), np.random.default_rng(0))
        signals = fit.models.signals(dataset.columns[:, dataset.first : 2_200])
        curve = equity(dataset, window, fit.rule, signals)
        outcomes.append([*labels, *forecasters.label(dataset, window), fit.rule, *signals, curve])

    for one, other in zip(*outcomes, strict=True):
        assert np.array_equal(one, other)


def test_best_trades_the_candidate_with_the_straightest_rise():
    bars = generate(3_000, edge=0.5)
    dataset, recipe = prepared(bars, "article", article={"trade": "best", "candidates": 4})
    fit, window = fitted(dataset, recipe), range(dataset.first, 3_000)
    own = fit.models.signals(dataset.columns[:, dataset.first :])
    ranks = [straightness(equity(dataset, window, fit.rule, s)) for s in (own, *fit.rivals())]

    assert len(fit.models.main) == 1
    assert ranks[0] == max(ranks[1:-1]) > min(ranks[1:-1])
    assert straightness(-np.arange(9.0)) == pytest.approx(-1)


@pytest.mark.parametrize("iterations", [10, 100, 200])
def test_article_models_learn_at_the_rate_that_catboost_would_choose(iterations):
    sizes = {"main_iterations": iterations, "meta_iterations": iterations, "candidates": 1}
    fit = fitted(*prepared(generate(3_000), "article", article=sizes))

    for forest in (*fit.models.main, *fit.models.meta):
        rows = int(
            forest.source.get_leaf_weights()[: forest.source.get_tree_leaf_counts()[0]].sum()
        )
        x, y = np.arange(rows)[:, None], np.arange(rows) % 2
        plain = CatBoostClassifier(iterations, verbose=False, allow_writing_files=False)
        plain.fit(x, y, eval_set=(x, y), early_stopping_rounds=1)
        assert forest.source.learning_rate_ == pytest.approx(plain.learning_rate_, rel=1e-3)


def test_a_higher_bad_fraction_keeps_more_rows():
    bars = generate(2_000)
    strict, lax = (
        fitted(*prepared(bars, "article", article={"bad_fraction": f})).kept() for f in (0.3, 1.5)
    )

    assert strict["buy"] < lax["buy"]
    assert strict["sell"] < lax["sell"]


def test_a_learners_evidence_and_fit_match_a_plain_gaussian_process():
    random = np.random.default_rng(0)
    bins, target = random.integers(24, size=(2, 80), dtype=np.uint8), random.normal(size=80)
    kind = ensemble.Kind(1, shapes.SLOPE_BY_CONTEXT, Role.DIRECTION, Role.CONTEXT)
    pairs = np.array([[0, 1]])
    batch = ensemble._Batch(kind, np.array([0]), ensemble._sum_by_cell(bins, pairs, np.ones(80)))
    scores = batch.fit(ensemble._sum_by_cell(bins, pairs, target))
    cells = bins[0].astype(int) * 24 + bins[1]
    curves = kind.shapes[0][cells]

    for n, size in enumerate(ensemble.SIZES):
        prior = size**2 * curves @ curves.T
        edge, noise = (multivariate_normal(cov=np.eye(80) + c).logpdf(target) for c in (prior, 0))
        table = batch.tables(np.eye(len(scores))[n][:, None, None])[0]
        assert scores[n].item() + np.log(len(scores)) == pytest.approx(edge - noise)
        expected = prior @ np.linalg.solve(prior + np.eye(80), target)
        np.testing.assert_allclose(table[cells], expected, atol=1e-12)


@pytest.mark.parametrize(
    "edge",
    [
        lambda x: 0.1 * np.tanh(x[0]) * np.sign(x[5]) + 0.1 * np.minimum(x[2], 0),
        lambda x: -0.15 * np.tanh(x[0]) * (x[0] * x[3] < 0),
    ],
    ids=["two edges at once", "a dip within a trend"],
)
def test_the_ensemble_finds_an_edge_and_nothing_in_noise(edge):
    random = np.random.default_rng(0)
    values, noise = random.normal(size=(6, 20_000)).astype(np.float32), random.normal(size=20_000)
    roles, truth = [Role.DIRECTION] * 4 + [Role.CONTEXT] * 2, edge(values)

    found, imagined = (
        ensemble.Ensemble.fit(values, target, roles, [3], FitCache()).predict(values)
        for target in (truth + noise, noise)
    )

    assert np.corrcoef(found, truth)[0, 1] > 0.9
    assert imagined.std() < 0.1 * found.std()


def test_the_hourly_ridge_matches_scikit_learn_on_the_expanded_columns():
    random = np.random.default_rng(0)
    values, hours = random.uniform(-1, 1, size=(3, 5_000)), random.integers(168, size=5_000)
    target = values[0] * np.sin(hours / 4) + random.normal(size=5_000)
    columns = np.vstack([values, hours + 0.25]).astype(np.float32)
    sized = (values / np.sqrt((values**2).mean(axis=1, keepdims=True))).T
    expanded = (sized[:, :, None] * ridge._BASIS[hours][:, None]).reshape(5_000, -1)

    noise = 0.5 + hours / 168

    ours = ridge.HourlyRidge.fit(columns, target, noise, np.arange(3), clock=3).predict(columns)

    plain = Ridge(7_000, fit_intercept=False).fit(expanded, target, noise**-2)
    np.testing.assert_allclose(ours, plain.predict(expanded), atol=1e-6)


def test_looking_ahead_counts_a_lasting_forecast_for_more_than_a_passing_one():
    random = np.random.default_rng(0)
    lasting, passing = np.repeat(random.normal(size=200), 100), random.normal(size=20_000)
    columns = np.array([lasting, passing], np.float32)
    next_step = ridge.HourlyRidge(np.arange(2), None, np.full(2, 9, np.float32), np.ones((168, 2)))

    weights = forecasters.looking_ahead(next_step, columns).weights[0]

    assert weights == pytest.approx([1 / (1 - 0.4), 1], abs=0.05)


@pytest.mark.parametrize("side", [BUY, SELL])
@pytest.mark.parametrize("p_buy", [0.4, 0.5, 0.6])
def test_a_bundle_that_abstains_closes_the_position_that_it_takes_over(side, p_buy):
    rule = abstaining_rule()

    assert decide(rule, Limits(), p_buy, 0.9, 1.0, side, 1, FLAT, 12 * HOUR, HOUR)[0] == FLAT


@cache
def abstaining_rule():
    return fitted(*prepared(generate(1_200), costs={"commission_points": 900})).rule


@pytest.mark.parametrize(("best", "slope"), [(0, 1.0), (1, 0.5), (1, 1.0)])
def test_the_better_forecaster_is_trusted_as_far_as_its_forecasts_came_true(best, slope):
    random = np.random.default_rng(0)
    forecasts = 0.2 * random.normal(size=(2, 20_000))
    moves = slope * forecasts[best] + random.normal(size=20_000)
    record = TrackRecord(np.arange(20_000), forecasts, moves)

    assert record.best(20_000) == (best, pytest.approx(slope, abs=0.1))
    assert record._replace(moves=-moves).best(20_000)[1] < 0.1


def test_a_young_fit_is_trusted_only_as_far_as_its_short_record_bears_it_out():
    random = np.random.default_rng(0)
    forecasts, noise = random.normal(size=(2, 2_000)), random.normal(size=2_000)
    faint = TrackRecord(np.arange(2_000), 0.01 * forecasts, noise)
    borne_out = TrackRecord(np.arange(2_000), 0.3 * forecasts, 0.3 * forecasts[0] + noise)

    assert faint.best(2_000)[1] < 0.55
    assert borne_out.best(2_000)[1] > 0.85


def test_trust_fades_with_the_edge():
    random = np.random.default_rng(0)
    forecasts = 0.2 * random.normal(size=(2, 60_000))
    moves = forecasts[1] * (np.arange(60_000) < 30_000) + random.normal(size=60_000)
    record = TrackRecord(np.arange(60_000), forecasts, moves)

    assert record.best(30_000)[1] > 0.9
    assert record.best(60_000)[1] < 0.3


@pytest.mark.parametrize(
    ("timeframe", "price", "digits"), [("M5", 0.5, 6), ("H4", 150.0, 3), ("D1", 50_000.0, 2)]
)
def test_default_earns_on_any_timeframe_and_price(timeframe, price, digits):
    bars = generate(8_000, edge=1, timeframe=Timeframe(timeframe), price=price, digits=digits)
    net = later_trades(bars, 5_000)["net"]

    assert net.mean() > 2 * net.std() / np.sqrt(len(net))


def test_default_trades_less_as_costs_rise_and_then_abstains():
    bars = generate(12_000, edge=0.8)
    counts = [len(later_trades(bars, 8_000, costs={"commission_points": c})) for c in (0, 50)]
    dear = fitted(*prepared(bars, costs={"commission_points": 900}), 8_000)

    assert counts[0] > counts[1] > 10
    assert abstains(dear.rule)


def test_default_does_not_enter_while_the_spread_is_too_wide_to_pay():
    bars = generate(12_000, edge=0.8)
    wide = np.arange(12_000) // 200 % 2 == 1
    bars = replace(bars, spread=np.where(wide, 1_000, 10))
    settings = {"risk": {"max_spread_points": 1e6}, "costs": {"spread_points": 10}}
    entries = later_trades(bars, 8_000, **settings)["entry_bar"]

    assert len(entries) > 20
    assert not wide[entries].any()


def test_without_an_edge_default_abstains_but_has_signals_for_practice():
    abstained = 0
    for seed in range(6):
        dataset, recipe = prepared(generate(8_000, seed=seed), costs={"commission_points": 7})
        fit = fitted(dataset, recipe, 6_000)
        abstained += abstains(fit.rule)
        if level := practice_gate(dataset, dataset.window(6_000), fit):
            strong = np.flatnonzero(fit.models.signals(dataset.columns[:, 6_000:])[1] >= level)
            assert 0 < len(strong) < 500
        assert level or not abstains(fit.rule)

    assert abstained >= 4


def test_a_dip_around_the_rollover_is_in_no_label():
    bars = generate(2_000)
    dipped = replace(bars, open=bars.open - 0.004 * (bars.time % DAY <= HOUR))
    plain, other = (
        forecasters.label(prepared(own)[0], range(300, 2_000)) for own in (bars, dipped)
    )

    assert np.array_equal(plain.target, other.target)


@pytest.mark.parametrize("name", ["default", "article"])
@pytest.mark.parametrize("step", [0.0, 1e-4])
def test_a_window_that_stands_still_or_only_rises_still_gives_models(name, step):
    bars = generate(2_000)
    for prices in (bars.open, bars.high, bars.low, bars.close):
        prices[:1_000] = 1 + step * np.arange(1_000)
    dataset, recipe = prepared(bars, name)

    assert np.isfinite(fitted(dataset, recipe, 1_000).models.signals(dataset.columns)).all()
