from datetime import timedelta

import numpy as np
import pytest

import metagate
from metagate.core.bundle import Bundle
from metagate.core.registry import ModelRegistry
from metagate.core.timeframes import WEEK, to_datetime
from metagate.simulator.markets import generate, write_export
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.learning.fitting import prepare
from metagate.trainer.recipes import recipe_for
from metagate.trainer.recipes.base import Job, Purpose
from tests.trainer.making import fitted, market_of, prepared, with_other_future

BARS = generate(3_400, edge=1)
START = to_datetime(BARS.time[3_000])


def test_it_retrains_each_saturday_and_trades_what_that_training_would(tmp_path):
    evidence = metagate.walk_forward(BARS, start=START)
    stops = [window.stop for window in evidence.windows]
    trained = metagate.train(BARS[: stops[1]], tmp_path)
    bundle = Bundle.load(ModelRegistry(trained.path.parent), trained.manifest.id)
    p_buy, p_gate = bundle.signals(BARS)
    week = slice(stops[1] - 1, stops[2] - 1)
    own = evidence.tester.run(bundle.manifest.rule, p_buy, p_gate, *stops[1:3]).trades
    walked = evidence.tester.run(evidence.rule, evidence.p_buy, evidence.p_gate, *stops[1:3]).trades

    assert stops == [3_000, 3_120, 3_240, 3_360]
    assert np.isnan(evidence.p_buy[:2_999]).all()
    np.testing.assert_allclose(evidence.p_buy[week], p_buy[week], atol=1e-5)
    assert own.tolist() == walked.tolist() != []
    assert evidence.outcomes[1] == trained.manifest.verdict.outcome


def test_the_verdict_of_a_training_rests_on_the_trades_of_a_weekly_walk_forward(tmp_path):
    judged = metagate.train(BARS, tmp_path).evidence
    walked = metagate.walk_forward(BARS, start=to_datetime(BARS.time[1_200]))
    one, other = (
        own.trades[own.trades["entry_bar"] > 1_500] for own in (judged.result, walked.result)
    )

    assert sum(window.stop > 1_500 for window in judged.windows) > 3
    assert len(one) > 20
    assert one.tolist() == other.tolist()


@pytest.mark.parametrize(("timeframe", "count"), [("H1", 3_400), ("D1", 1_200)])
def test_the_weekend_training_ships_the_models_of_the_next_fold(timeframe, count):
    bars = generate(count, edge=1, timeframe=timeframe)
    dataset, recipe = prepared(bars)
    monday = recipe.folds(dataset)[-1].stop
    # At the weekend, Friday's last bar is not yet known to be closed.
    at_weekend, week_before = (
        fitted(*prepared(bars.between(None, to_datetime(time))))
        for time in (bars.time[monday - 1], bars.time[monday - 1] - WEEK)
    )
    judged = fitted(dataset, recipe, monday)

    assert at_weekend.fitted_on == judged.fitted_on != week_before.fitted_on
    assert at_weekend.rule == judged.rule
    np.testing.assert_array_equal(
        at_weekend.models.signals(dataset.columns), judged.models.signals(dataset.columns)
    )


def test_models_are_never_much_more_than_a_quarter_old_where_folds_are_longer():
    dataset, recipe = prepared(generate(1_000, timeframe="W1"))
    stops = range(900, 1_000, 7)
    fits = recipe.fit(dataset, [Job(dataset.window(stop), Purpose.TRADE) for stop in stops], 0)

    assert max(stop - fit.fitted_on.stop for stop, fit in zip(stops, fits, strict=True)) <= 14


def test_folds_stay_in_order_where_gaps_make_their_length_change_back_and_forth():
    bars = generate(6_000, timeframe="M15")
    market = market_of(bars)
    recipe, costs = recipe_for(market.training), resolve_costs(market.costs, bars)
    for seed in range(20):
        random, kept = np.random.default_rng(seed), np.ones(len(bars), bool)
        for start in random.integers(len(bars), size=3):
            kept[start : start + random.integers(300)] = False
        longest = int(random.integers(1_800, 2_100))  # about four weeks
        dataset = prepare(bars[kept], market, recipe, costs, longest, longest)

        assert (np.diff([window.stop for window in recipe.folds(dataset)]) > 0).all()


def test_a_rolling_window_keeps_its_length():
    evidence = metagate.walk_forward(BARS, start=START, settings={"training.history_bars": 2_500})

    assert {len(window) for window in evidence.windows} == {2_500 - 248}


def test_a_new_week_adds_to_a_trainings_evidence_and_does_not_redraw_it(tmp_path):
    before, after = (metagate.train(BARS[:stop], tmp_path).evidence for stop in (3_000, 3_360))
    settled = len(before.result.trades) - 1

    assert before.windows == after.windows[: len(before.windows)]
    assert before.result.trades[:settled].tolist() == after.result.trades[:settled].tolist() != []


def test_the_markets_of_a_config_share_one_chance_of_a_false_proof(tmp_path):
    markets = [{"symbol": name, "timeframe": "H1"} for name in (BARS.symbol, "B", "C")]
    alone, among = (
        metagate.train(BARS, tmp_path / name, settings=settings).manifest.verdict.effect
        for name, settings in (("alone", {}), ("among", {"markets": markets}))
    )

    assert (alone.tried, among.tried) == (1, 3)
    assert among.t_needed > alone.t_needed


def test_later_bars_change_no_earlier_trade():
    changed = with_other_future(BARS, generate(3_400, seed=1), 3_250)
    one, other = (
        metagate.walk_forward(bars, every=timedelta(weeks=5)).result.trades
        for bars in (BARS, changed)
    )

    assert (settled := (one["exit_bar"] < 3_250).sum()) > 10
    assert one[:settled].tolist() == other[:settled].tolist()
    assert one.tolist() != other.tolist()


def test_growing_windows_keep_their_start():
    chosen = {"training.history_bars": 2_000}
    evidence = metagate.walk_forward(
        BARS, start=START, every=timedelta(days=14), growing=True, settings=chosen
    )

    assert evidence.windows == [range(248, 3_000), range(248, 3_240)]


def test_the_command_reports_only_unseen_bars_and_writes_their_trades(cli, tmp_path):
    file = write_export(BARS, tmp_path / "EURUSD_H1.csv")
    told = cli(
        "walk-forward", "--bars", file, "--from", START.date(), "--every", "2w",
        "--trades", "trades.csv", "--json",
    ).json  # fmt: skip

    assert (told["from"], told["bars"], told["trainings"]) == (START.isoformat(), 400, 2)
    assert told["trades"] == len((tmp_path / "trades.csv").read_text().splitlines()) - 1 > 0


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--every", "3", "such as 30d"),
        ("--every", "0d", "too often"),
        ("--from", "2015-01-20", "needs at least"),
        ("--from", "2030-01-01", "No bars are left"),
        ("--trades", "nowhere/trades.csv", "folder that exists"),
    ],
)
def test_a_wrong_option_gets_a_remedy(cli, tmp_path, option, value, message):
    ran = cli("walk-forward", "--bars", write_export(BARS, tmp_path / "A_H1.csv"), option, value)

    assert ran.status == 2
    assert message in ran.err


def test_the_last_bars_shape_alone_can_be_the_features():
    chosen = {"training.features": {"midpoint": [1], "close_location": [1]}}

    walked = metagate.walk_forward(BARS[:1_200], settings=chosen)

    assert set(walked.findings.importance) == {"midpoint_1", "close_location_1"}


def test_daily_bars_get_their_caveat_and_each_amount_its_unit(tmp_path, capsys):
    bars, options = generate(1_100, timeframe="D1"), {"every": timedelta(weeks=52)}

    trained = metagate.train(bars, tmp_path).summary()
    noted = capsys.readouterr().err
    walked = metagate.walk_forward(bars, **options).summary()
    account = metagate.walk_forward_account(bars, **options).summary()

    for told in (noted, *walked["caveats"], *account["caveats"]):
        assert "the open stands in" in told
    assert len(walked["caveats"]) == len(account["caveats"]) == 1
    for told in (trained, walked):
        assert told["units"]["net_interval"] == told["units"]["costs"] == "price units"
