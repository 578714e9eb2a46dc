from dataclasses import replace

import numpy as np
import pytest
from catboost import CatBoostClassifier
from scipy.stats import multivariate_normal

from metagate.core.features import Role
from metagate.core.settings import ArticleSettings
from metagate.core.timeframes import DAY, HOUR, Timeframe
from metagate.simulator.markets import generate
from metagate.trainer.recipes import article, default, ensemble, shapes
from metagate.trainer.recipes.base import equity, straightness
from tests.trainer.making import fitted, prepared, with_other_future


def unseen_trades(bars, start, **settings):
    history, recipe = prepared(bars, **settings)
    fit = fitted(history, recipe, start)
    return history.tester.run(fit.rule, *fit.signals(history.columns), start).trades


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
    history, _ = prepared(bars, "article")
    settings = ArticleSettings(min_horizon=1, max_horizon=1)

    rows, buy, pays = article.labels(history, range(490, 495), settings, np.random.default_rng(0))

    assert rows.tolist() == [491, 492, 493]
    assert buy.tolist() == [True, True, False]
    assert pays.tolist() == [False, True, True]


@pytest.mark.parametrize("name", ["default", "article"])
def test_later_bars_change_no_label_model_or_decision(name):
    bars = generate(3_000, edge=0.8)
    outcomes = []
    for own in (bars, with_other_future(bars, generate(3_000, seed=9), 2_200)):
        history, recipe = prepared(own, name, article={"trade": "best"})
        window, fit = range(history.first, 2_200), fitted(history, recipe, 2_200)
        labels = article.labels(history, window, ArticleSettings(), np.random.default_rng(0))
        signals = fit.signals(history.columns[:, history.first : 2_200])
        curve = equity(history, window, fit.rule, signals)
        outcomes.append([*labels, *default.label(history, window), fit.rule, *signals, curve])

    for one, other in zip(*outcomes, strict=True):
        assert np.array_equal(one, other)


def test_best_trades_the_candidate_with_the_straightest_rise():
    bars = generate(3_000, edge=0.5)
    history, recipe = prepared(bars, "article", article={"trade": "best", "candidates": 4})
    fit, window = fitted(history, recipe), range(history.first, 3_000)
    own = fit.signals(history.columns[:, history.first :])
    ranks = [straightness(equity(history, window, fit.rule, s)) for s in (own, *fit.rivals())]

    assert len(fit.main) == 1
    assert ranks[0] == max(ranks[1:-1]) > min(ranks[1:-1])
    assert straightness(-np.arange(9.0)) == pytest.approx(-1)


@pytest.mark.parametrize("iterations", [10, 100, 200])
def test_article_models_learn_at_the_rate_that_catboost_would_choose(iterations):
    sizes = {"main_iterations": iterations, "meta_iterations": iterations, "candidates": 1}
    fit = fitted(*prepared(generate(3_000), "article", article=sizes))

    for forest in (*fit.main, *fit.meta):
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
        fitted(*prepared(bars, "article", article={"bad_fraction": f})).kept for f in (0.3, 1.5)
    )

    assert strict["buy"] < lax["buy"]
    assert strict["sell"] < lax["sell"]


def test_a_learners_evidence_and_fit_match_a_plain_gaussian_process():
    random = np.random.default_rng(0)
    bins, target = random.integers(24, size=(2, 80), dtype=np.uint8), random.normal(size=80)
    kind = ensemble.Kind(1, Role.DIRECTION, [shapes.ODD], Role.CONTEXT, [shapes.BENT])
    pairs = np.array([[0, 1]])
    batch = ensemble._Batch(kind, np.array([0]), ensemble._sum_by_cell(bins, pairs, np.ones(80)))
    scores = batch.fit(ensemble._sum_by_cell(bins, pairs, target))
    a, b = shapes.ODD[bins[0]], shapes.BENT[bins[1]]

    for n, size in enumerate(ensemble.SIZES):
        prior = size**2 * (a @ a.T) * (b @ b.T)
        edge, noise = (multivariate_normal(cov=np.eye(80) + c).logpdf(target) for c in (prior, 0))
        table = batch.tables(np.eye(len(scores))[n][:, None, None])[0]
        assert scores[n].item() + np.log(len(scores)) == pytest.approx(edge - noise)
        expected = prior @ np.linalg.solve(prior + np.eye(80), target)
        np.testing.assert_allclose(table[bins[0], bins[1]], expected, atol=1e-12)


def test_the_ensemble_finds_two_edges_at_once_and_nothing_in_noise():
    random = np.random.default_rng(0)
    values, noise = random.normal(size=(6, 20_000)).astype(np.float32), random.normal(size=20_000)
    roles = [Role.DIRECTION] * 4 + [Role.CONTEXT] * 2
    bins = np.stack([shapes.binned(*feature) for feature in zip(values, roles, strict=True)])
    truth = 0.1 * np.tanh(values[0]) * np.sign(values[5]) + 0.1 * np.minimum(values[2], 0)

    found, imagined = (
        sum(vote.predict(bins) for vote in ensemble.learn(bins, roles, target))
        for target in (truth + noise, noise)
    )

    assert np.corrcoef(found, truth)[0, 1] > 0.9
    assert imagined.std() < 0.1 * found.std()


@pytest.mark.parametrize(
    ("timeframe", "price", "digits"), [("M5", 0.5, 6), ("H4", 150.0, 3), ("D1", 50_000.0, 2)]
)
def test_default_earns_on_any_timeframe_and_price(timeframe, price, digits):
    bars = generate(8_000, edge=1, timeframe=Timeframe(timeframe), price=price, digits=digits)
    net = unseen_trades(bars, 5_000)["net"]

    assert net.mean() > 2 * net.std() / np.sqrt(len(net))


def test_default_trades_less_as_costs_rise_but_never_stops():
    bars = generate(12_000, edge=0.8)
    counts = [len(unseen_trades(bars, 8_000, costs={"commission_points": c})) for c in (0, 50, 900)]

    assert counts[0] > counts[1] > counts[2] > 10


@pytest.mark.parametrize("seed", range(3))
def test_default_keeps_its_gate_opening_without_an_edge(seed):
    history, recipe = prepared(generate(6_000, seed=seed))
    fit = fitted(history, recipe, 4_000)
    opens = np.flatnonzero(fit.signals(history.columns[:, 4_000:])[1] >= fit.rule.enter_gate)

    assert np.diff(opens, prepend=0, append=2_000).max() < 240


def test_a_dip_around_the_rollover_is_in_no_label():
    bars = generate(2_000)
    dipped = replace(bars, open=bars.open - 0.004 * (bars.time % DAY <= HOUR))
    plain, other = (default.label(prepared(own)[0], range(300, 2_000)) for own in (bars, dipped))

    assert np.array_equal(plain.moves, other.moves)


@pytest.mark.parametrize("name", ["default", "article"])
@pytest.mark.parametrize("step", [0.0, 1e-4])
def test_a_window_that_stands_still_or_only_rises_still_gives_models(name, step):
    bars = generate(2_000)
    for prices in (bars.open, bars.high, bars.low, bars.close):
        prices[:1_000] = 1 + step * np.arange(1_000)
    history, recipe = prepared(bars, name)

    assert np.isfinite(fitted(history, recipe, 1_000).signals(history.columns)).all()
