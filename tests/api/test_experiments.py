"""An experiment reaches neither a daemon nor its real-money gate unless it is promoted."""

import json
import time
from datetime import datetime
from pathlib import Path

import pytest

import metagate
from metagate.api.run import start_training
from metagate.core.archive import archive_path, extend_archive
from metagate.core.config import load_config
from metagate.core.registry import ModelRegistry
from metagate.core.settings import CostSettings
from metagate.simulator.markets import generate, write_export
from tests.bundles import RULE, write_bundle

CONFIG = """\
[training.features]
stretch = [20]

[[markets]]
symbol = "EURUSD"
timeframe = "H1"
"""
BARS = generate(1_500)
LONG_AGO = datetime(2010, 1, 1)


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """A daemon's, whose one retraining is `losing`."""
    monkeypatch.chdir(tmp_path)
    for name in ("config.toml", "trial.toml"):
        Path(name).write_text(CONFIG)
    write_export(BARS, Path("EURUSD_H1.csv"))
    extend_archive(archive_path(Path("state"), "EURUSD_H1"), BARS, CostSettings())
    registry = ModelRegistry(tmp_path / "state" / "models" / "EURUSD_H1")
    write_bundle(registry, LONG_AGO, outcome="losing")
    return registry


def standing(registry):
    index = registry.index()
    return index.current, index.newest.id


@pytest.mark.parametrize(
    "options",
    [
        "--market EURUSD_H1 --set rule.stop_multiple=0",
        "--set markets.0.costs.spread_points=1 --no-promote",
        "--seed 3",
        "--set bars.splits=keep",
        "--until 2015-03-25",
        "--bars EURUSD_H1.csv",
        "--bars EURUSD_H1.csv --models ./state/../state/models/EURUSD_H1",
        "--config trial.toml",
    ],
)
def test_an_experiment_is_neither_current_nor_the_newest_verdict(cli, registry, options):
    before = standing(registry)
    told = cli("train", *options.split(), "--json").json

    assert (told["current"], standing(registry)) == (False, before)
    assert told["bundle"] in registry.ids()


def test_a_notebook_elsewhere_knows_a_daemons_folder(registry, tmp_path, monkeypatch):
    Path("state").rename("live")
    Path("live/journal.sqlite").touch()
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")

    trained = metagate.train(BARS.to_frame(), tmp_path / "live" / "models", symbol="EURUSD")
    assert not trained.current


def test_an_experiment_before_the_first_run_can_be_tested_but_is_not_current(cli):
    trained = metagate.train(BARS[:1_400])

    assert ModelRegistry(trained.path.parent).index().current is None
    assert metagate.backtest(BARS).summary()["bundle"] == trained.manifest.id


@pytest.mark.parametrize("options", ["", "--market eurusd_h1 --seed 0 --set monitor.port=1"])
def test_a_markets_own_retraining_by_hand_is_current_and_newest(cli, registry, options):
    bundle = cli("train", *options.split(), "--json").json["bundle"]
    assert standing(registry) == (bundle, bundle)


def test_a_plain_folder_makes_every_training_current(cli, registry):
    before = standing(registry)
    assert cli("train", "--models", "models", "--seed", "1", "--json").json["current"]
    assert standing(registry) == before


def test_the_daemons_own_config_counts_whatever_its_name_and_overrides(cli, registry):
    config = load_config("trial.toml", {"rule.stop_multiple": 8})
    child = start_training(config, config.settings.markets[0])
    while child.poll() is None:
        time.sleep(0.05)
    assert registry.index().newest.id == json.loads(child.out)["bundle"]

    assert not metagate.train().current
    assert metagate.train(config="trial.toml", settings=config.overrides).current


@pytest.mark.parametrize(
    "change",
    [{"risk.max_spread_points": 12}, {"risk.flat_weekend_from": "fri 20:00"}, {"bars.digits": 5}],
)
def test_what_shapes_a_verdict_is_recorded_and_counts_as_a_try(registry, change):
    write_export(generate(1_500, edge=1), Path("EURUSD_H1.csv"))
    changes = ({}, {"risk.max_volume": 3}, change)
    manifests = [metagate.train("EURUSD_H1.csv", "m", settings=each).manifest for each in changes]

    assert [manifest.verdict.effect.tried for manifest in manifests] == [1, 1, 2]
    assert change.items() <= manifests[-1].settings.items()


@pytest.mark.parametrize("command", ["promote", "rollback"])
def test_a_bundle_in_another_clock_is_refused_as_the_daemon_would(cli, registry, command):
    other = write_bundle(registry, LONG_AGO, clock="UTC")
    current = write_bundle(registry, LONG_AGO)
    ran = cli("models", command, *[other] * (command == "promote"))

    assert (ran.status, "UTC time" in ran.err, registry.index().current) == (2, True, current)


def test_a_plain_folder_promotes_a_bundle_in_any_clock(cli):
    bundle = write_bundle(ModelRegistry(Path("m/EURUSD_H1")), LONG_AGO, clock="UTC", promote=False)
    assert cli("models", "promote", bundle, "--models", "m", "--json").json["bundle"] == bundle


def test_dropping_the_stop_must_be_asked_for(cli, registry):
    bundle = write_bundle(registry, LONG_AGO, rule=RULE._replace(stop_multiple=0), promote=False)
    promote = ("models", "promote", bundle)

    assert "no stop" in cli(*promote).err
    assert "risk_percent" in cli(*promote, "--without-stop", "--set=markets.0.risk_percent=1").err
    assert registry.index().current != bundle
    assert cli(*promote, "--without-stop", "--json").json["bundle"] == bundle
