import json
import time
from dataclasses import replace

import numpy as np
import pytest
from catboost import CatBoost

import metagate
from metagate.core.archive import archive_path, extend_archive
from metagate.core.settings import CostSettings
from metagate.simulator.markets import generate, write_export
from metagate.trainer.learning import cores as learning_cores
from tests.trainer.making import SMALL_ARTICLE

CONFIG = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n'


@pytest.fixture
def file(tmp_path):
    return write_export(generate(2_500), tmp_path / "EURUSD_H1.csv")


def test_train_proves_a_planted_edge_on_the_bars_before_until(cli, tmp_path):
    file = write_export(generate(9_000, edge=1), tmp_path / "EURUSD_H1.csv")
    told = cli(
        "train", "--bars", file, "--models", "m", "--until", "2016-04-01",
        "--misses", "misses.csv", "--json",
    ).json  # fmt: skip
    manifest = json.loads((tmp_path / told["path"] / "manifest.json").read_text())
    misses = (tmp_path / "misses.csv").read_text().splitlines()

    assert (told["verdict"], told["current"]) == ("proven", True)
    assert told["last_bar"] == manifest["last_bar"] == "2016-03-31T23:00:00"
    assert "fitted on bars up to 2016-02-10" in manifest["verdict"]["basis"]
    assert 0 < told["kept"]["buy"] < 1
    assert misses[0] == "time,misses"
    assert 0.8 * told["bars"] < len(misses) < told["bars"]


@pytest.mark.parametrize("recipe", ["default", "article"])
def test_the_same_seed_gives_the_same_models_on_any_number_of_cores(tmp_path, monkeypatch, recipe):
    def checksums(cores, seed):
        monkeypatch.setattr(learning_cores, "cores", lambda: cores)
        chosen = {"training.article": SMALL_ARTICLE | {"learners": 2}}
        # The default recipe draws lots only to distil an ensemble from a long window.
        bars = generate(2_000) if recipe == "article" else generate(9_500, edge=1)
        models = tmp_path / f"{cores}-{seed}"  # so that no fit comes from the cache
        trained = metagate.train(bars, models, recipe=recipe, seed=seed, settings=chosen)
        return trained.manifest.checksums, trained.manifest.verdict.unseen

    assert checksums(1, seed=1) == checksums(5, seed=1) != checksums(5, seed=2)


@pytest.mark.parametrize("recipe", ["default", "article"])
def test_no_two_catboost_fits_share_a_process_at_once(tmp_path, monkeypatch, recipe):
    fit, running, most = CatBoost.fit, [], []

    def watched(model, *arguments, **named):
        running.append(model)
        time.sleep(0.01)
        most.append(len(running))
        fitted = fit(model, *arguments, **named)
        running.pop()
        return fitted

    monkeypatch.setattr(CatBoost, "fit", watched)
    monkeypatch.setattr(learning_cores, "cores", lambda: 4)
    chosen = {"training.article": SMALL_ARTICLE}
    metagate.train(generate(2_000, edge=0.5), tmp_path, recipe=recipe, settings=chosen)

    assert max(most) == 1


def test_a_market_trains_on_the_newest_of_its_archive_at_the_terminals_costs(cli, tmp_path):
    own = "[training]\nhistory_bars = 2100\n[costs]\nswap_long_points = -1\n"
    (tmp_path / "config.toml").write_text(CONFIG + own)
    known = CostSettings(swap_long_points=-7, swap_short_points=2)
    extend_archive(archive_path(tmp_path / "state", "EURUSD_H1"), generate(3_000), known)

    told = cli("train", "--market", "EURUSD_H1", "--no-promote", "--json").json

    assert (told["bars"], told["current"]) == (2_100, False)
    assert (told["costs"]["swap_long"], told["costs"]["swap_short"]) == (-1e-5, 2e-5)


def test_other_settings_count_as_another_try_and_newer_bars_do_not(tmp_path):
    bars = generate(2_200, edge=1)
    runs = ((bars[:2_000], 0), (bars, 0), (bars, 1))
    trainings = [metagate.train(own, tmp_path, seed=seed) for own, seed in runs]

    assert [trained.manifest.verdict.effect.tried for trained in trainings] == [1, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--recipe", "artcle"], "Did you mean 'article'"),
        (["--until", "2015-01-20"], "needs at least"),
        (["--from", "2015-04-01", "--until", "2015-02-01"], "there are 0"),
        (["--seed", "-1"], "training.seed"),
        (["--set", "training.features.stretch=[2400]"], "shorter periods"),
        (["--set", "training.features.rsi=[14]"], "no feature family 'rsi'"),
        (["--set", "training.features={}"], "1 to 200 features"),
        (["--set", "training.extension=missing.py"], "Correct training.extension"),
        (["--set", "training.article.min_horizon=30"], "above max_horizon"),
        (["--recipe", "article", "--set", "training.article.max_horizon=2400"], "need at least"),
        (["--set", "rule.pause_from=01:00", "--set", "rule.pause_until=00:30"], "wrong way round"),
    ],
)
def test_bad_input_gets_one_message_and_writes_no_bundle(cli, tmp_path, file, arguments, message):
    ran = cli("train", "--bars", file, "--models", "m", *arguments)

    assert ran.status == 2
    assert message in ran.err
    assert len(ran.err.splitlines()) == 1
    assert not (tmp_path / "m").exists()


def test_a_price_that_never_moves_is_refused(tmp_path):
    flat = dict.fromkeys(("open", "high", "low", "close"), np.full(2_000, 1.1))

    with pytest.raises(metagate.InputError, match="never moves"):
        metagate.train(replace(generate(2_000), **flat), tmp_path)


@pytest.mark.parametrize("family", ["clock", "unrest", "volume", "mean_gap"])
def test_any_one_family_is_enough_to_train_on(tmp_path, family):
    chosen = {"training.features": {family: [24]}}
    trained = metagate.train(generate(2_000), tmp_path, settings=chosen)

    assert trained.evidence.findings.importance == {f"{family}_24": 1}
