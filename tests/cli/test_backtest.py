import csv
from datetime import datetime

import pytest

import metagate
from metagate.core.registry import MAIN, ModelRegistry
from metagate.core.timeframes import Timeframe
from metagate.simulator.markets import generate, write_export
from tests.bundles import logistic_model, write_bundle

SOURCE = ("--bars", "EURUSD_H1.csv", "--models", "models")


@pytest.fixture
def bundle(tmp_path):
    write_export(generate(600), tmp_path / "EURUSD_H1.csv")
    store = ModelRegistry(tmp_path / "models" / "EURUSD_H1")
    main = logistic_model((1e3, 0))
    return store.folder / write_bundle(store, datetime(2015, 1, 20, 23), main=main)


@pytest.mark.parametrize("command", ["backtest", "replay"])
def test_it_trades_from_the_end_of_training_to_the_last_bar(cli, bundle, tmp_path, command):
    result = cli(command, *SOURCE, "--trades", "trades.csv", "--json").json

    with (tmp_path / "trades.csv").open(newline="") as file:
        trades = list(csv.DictReader(file))
    assert trades[0]["entry_time"] == "2015-01-21T00:00:00"
    assert (trades[-1]["exit_time"], trades[-1]["exit_reason"]) == ("2015-02-06T23:00:00", "end")
    assert result["trades"] == len(trades)
    assert result["net"] == pytest.approx(sum(float(trade["net"]) for trade in trades))
    assert result["net"] == metagate.backtest("EURUSD_H1.csv", "models").summary()["net"]


def test_a_cost_that_is_set_is_paid_and_stated(cli, bundle):
    free = cli("backtest", *SOURCE, "--json").json
    paid = cli("backtest", *SOURCE, "--json", "--set", "costs.commission_points=7").json

    assert paid["costs"]["commission"] == 7e-5
    assert paid["net"] == pytest.approx(free["net"] - 7e-5 * free["trades"])


def test_training_bars_are_called_no_evidence(cli, bundle):
    assert "no evidence" in cli("backtest", *SOURCE, "--from", "2015-01-12").err
    assert cli("backtest", *SOURCE).err == ""


@pytest.mark.parametrize(
    ("name", "bars", "cause"),
    [
        ("GBPUSD_H1.csv", generate(600), "GBPUSD H1"),
        ("EURUSD_H4.csv", generate(600, timeframe=Timeframe.H4), "EURUSD H4"),
        ("EURUSD_H1.csv", generate(50), "longer history"),
        ("EURUSD_H1.csv", generate(200), "No bars are left"),
    ],
)
def test_bars_that_do_not_fit_are_refused(cli, bundle, tmp_path, name, bars, cause):
    ran = cli("backtest", "--bars", write_export(bars, tmp_path / name), "--models", "models")

    assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_a_damaged_bundle_is_refused(cli, bundle):
    (bundle / MAIN).write_bytes(b"")

    ran = cli("backtest", *SOURCE)

    assert (ran.status, "damaged" in ran.err) == (2, True)
