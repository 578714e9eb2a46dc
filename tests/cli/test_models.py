import shutil
from pathlib import Path

import pytest

import metagate
from metagate.core.archive import archive_path, extend_archive
from metagate.core.settings import CostSettings
from metagate.simulator.markets import generate


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, chosen = tmp_path_factory.mktemp("models"), {"training.features.stretch": [20]}
    bundles = [metagate.train(generate(2_000), folder, seed=n, settings=chosen) for n in range(2)]
    return folder, [bundle.manifest.id for bundle in bundles]


@pytest.fixture
def ids(trained, tmp_path):
    shutil.copytree(trained[0], tmp_path / "state" / "models")
    return trained[1]


def retrain():
    Path("config.toml").write_text('[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n')
    extend_archive(archive_path(Path("state"), "EURUSD_H1"), generate(2_000), CostSettings())
    return metagate.train()


def standing(cli):
    bundles = cli("models", "list", "--json").json["bundles"]
    return [(entry["bundle"], entry["pinned"]) for entry in bundles if entry["current"]]


def test_a_rollback_outlasts_retraining_until_unpinned(cli, ids):
    assert standing(cli) == [(ids[1], False)]
    cli("models", "rollback")
    assert not retrain().current
    assert standing(cli) == [(ids[0], True)]

    cli("models", "unpin")
    newest = retrain().manifest.id
    assert standing(cli) == [(newest, False)]


def test_promote_pins_and_says_that_the_newest_verdict_still_rules(cli, ids):
    assert "real account does not enter" in cli("models", "promote", ids[0]).out
    assert standing(cli) == [(ids[0], True)]


@pytest.mark.parametrize("command", ["promote", "rollback"])
def test_a_damaged_bundle_is_listed_as_such_and_never_made_current(cli, ids, tmp_path, command):
    (tmp_path / "state" / "models" / "EURUSD_H1" / ids[0] / "meta.onnx").write_bytes(b"")
    ran = cli("models", command, *ids[: command == "promote"])

    assert (ran.status, "damaged" in ran.err) == (2, True)
    assert standing(cli) == [(ids[1], False)]
    assert "damaged" in cli("models", "list").out


def test_show_gives_the_current_bundle_and_compare_the_settings_that_differ(cli, ids):
    assert cli("models", "show", "--json").json["manifest"]["id"] == ids[1]
    assert cli("models", "show", ids[0]).out.startswith("Verdict: ")
    compared = cli("models", "compare", *ids, "--json").json["bundles"]

    assert [entry["training.seed"] for entry in compared] == [0, 1]
    assert "training.recipe" not in compared[0]
    assert "out_of_sample_sharpe" in cli("models", "compare").out


def test_show_gives_amounts_in_points_and_the_last_date_that_was_fitted(cli, ids):
    shown = cli("models", "show").out
    spread = cli("models", "show", "--json").json["manifest"]["costs"]["spread_floor"]

    assert f" {spread * 1e5:.1f} points" in shown
    assert "fitted on bars up to 2015-" in shown


def test_an_unknown_bundle_or_an_empty_folder_gets_a_remedy(cli, ids):
    assert "Did you mean" in cli("models", "promote", ids[0][:-1]).err
    assert "metagate train" in cli("models", "list", "--models", "empty").err
