"""Results as DataFrames and at a prompt, from features that are passed as functions."""

import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metagate

BARS = metagate.generate_bars(4_000, edge=1)
SPLIT = "2015-07-01"
SETTINGS = {"training.features": {"stretch": [20, 50]}}


def change_over(bars_back):
    @metagate.feature(lookback=20)
    def change(bars):
        return pd.Series(bars.close).diff(bars_back)

    return change


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("trials")


@pytest.fixture(scope="module")
def trained(models):
    own = {"features": [change_over(5)], "settings": SETTINGS}
    return metagate.train(BARS.to_frame(), models, until=SPLIT, **own)


@pytest.fixture(scope="module")
def tested(trained, models):
    return metagate.backtest(BARS, models, features=[change_over(5)])


@pytest.fixture(scope="module")
def walked():
    own = {"features": {"five": change_over(5)}, "settings": SETTINGS}
    return metagate.walk_forward(BARS, start=SPLIT, every=timedelta(weeks=5), **own)


@pytest.mark.parametrize("name", ["trained", "tested", "walked"])
def test_trades_equity_and_signals_agree_with_one_another(request, name):
    result = request.getfixturevalue(name)
    trades, equity, signals = result.trades_frame(), result.equity_frame(), result.signals_frame()
    deciding = signals["p_buy"].shift().loc[trades["entry_time"]]

    assert len(trades) > 10
    assert equity["equity"].iloc[-1] == pytest.approx(trades["net"].sum())
    assert signals.index[1:].equals(equity.index)
    assert ((deciding > 0.5).tolist()) == (trades["side"] == "buy").tolist()


def test_the_features_are_those_that_the_models_saw(tested):
    seen = tested.features_frame()
    computed = metagate.compute_features(BARS, features=[change_over(5)], settings=SETTINGS)
    by_hand = BARS.to_frame()["close"].diff(5).loc[seen.index]

    assert list(seen) == ["stretch_20", "stretch_50", "change"]
    assert seen.index.equals(tested.signals_frame().index)
    assert np.median(np.abs(seen["change"] - by_hand)) < 1e-8
    assert seen.equals(computed.loc[seen.index])


def test_replay_makes_the_same_trades(tested, models):
    replayed = metagate.replay(BARS, models, features=[change_over(5)])
    assert replayed.trades_frame().equals(tested.trades_frame())


@pytest.mark.parametrize("features", [[], [change_over(6)], {"other": change_over(5)}])
def test_other_functions_than_those_trained_with_are_refused(trained, models, features):
    with pytest.raises(metagate.BundleError, match="passed from Python"):
        metagate.backtest(BARS, models, features=features)


def test_a_cell_may_be_run_again_but_an_edit_to_its_helper_counts_as_a_try(tmp_path):
    cell = (
        "def helper(close): return np.diff(close, prepend=np.nan) * {}\n"
        "own = metagate.feature(lookback=2)(lambda bars: helper(bars.close))\n"
        "ahead = metagate.label(horizon=2)(lambda bars: -pd.Series(bars.close).diff(-2))"
    )
    tries = []
    for number, factor in enumerate([1, 1, 2]):
        names = {"__name__": "notebook", "metagate": metagate, "np": np, "pd": pd}
        exec(compile("\n" * number + cell.format(factor), f"cell {number}", "exec"), names)
        own = {"features": [names["own"]], "label": names["ahead"], "settings": SETTINGS}
        tries.append(metagate.train(BARS[:1_500], tmp_path, **own).manifest.verdict.effect.tried)

    assert tries == [1, 1, 2]
    assert len(metagate.backtest(BARS, tmp_path, features=[names["own"]]).signals_frame())


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"features": [lambda bars: bars.close]}, "Mark each feature"),
        ({"label": lambda bars: bars.close}, "Mark the label"),
        ({"features": [change_over(1), change_over(2)]}, "one name"),
        ({"features": [change_over(-1)]}, "looks ahead"),
    ],
)
def test_a_faulty_function_is_refused(tmp_path, own, message):
    with pytest.raises(metagate.InputError, match=message):
        metagate.train(BARS, tmp_path, **own)


def test_every_result_shows_in_a_few_lines(trained, tested, walked, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "1.zip", tmp_path)
    daemon = {"config": tmp_path / "config.toml"}
    shown = {
        trained.manifest.id: trained,
        "sharpe": tested,
        "trainings": walked,
        "net": walked.result,
        "4,000 of DEMO H1": BARS,
        "first_time": metagate.describe_bars(BARS),
        "DEMO_H1: The daemon is not running": metagate.status(**daemon),
        "profit": metagate.trades(**daemon),
        "current": metagate.list_models(**daemon),
        "verdict": metagate.compare_models(**daemon),
    }
    for words, result in shown.items():
        assert words in repr(result)
        assert len(repr(result)) < 2_500


def test_a_daemons_trades_are_a_frame_even_when_there_are_none(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "1.zip", tmp_path)
    config = tmp_path / "config.toml"
    every = metagate.trades(config=config).trades_frame()
    none = metagate.trades(start="2030-01-01", config=config).trades_frame()

    assert every["profit"].sum() == pytest.approx(metagate.status(config=config).profit)
    assert (len(none), list(none)) == (0, list(every))
