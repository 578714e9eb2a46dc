"""What the commands make of a split, a fault outside their span, and repeated units."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metagate
from benchmarks.coverage import panel
from metagate.core.registry import ModelRegistry
from metagate.core.timeframes import DAY
from metagate.simulator.markets import generate, write_export
from tests.bundles import write_bundle

SOURCE = ("--bars", "EURUSD_H1.csv", "--models", "models")


def with_split(bars, row, ratio):
    factor = np.where(np.arange(len(bars)) < row, ratio, 1)
    prices = {name: getattr(bars, name) * factor for name in ("open", "high", "low", "close")}
    return replace(bars, spread=np.rint(bars.spread * factor).astype(np.int64), **prices)


@pytest.fixture
def always_buys(tmp_path):
    write_bundle(ModelRegistry(tmp_path / "models" / "EURUSD_H1"), datetime(2015, 1, 20, 23))


@pytest.mark.parametrize("command", ["backtest", "replay"])
def test_no_trade_books_a_split(cli, always_buys, command):
    write_export(generate(600), Path("EURUSD_H1.csv"))
    plain = cli(command, *SOURCE, "--json").json
    write_export(with_split(generate(600), 450, 4), Path("EURUSD_H1.csv"))
    adjusted = cli(command, *SOURCE, "--json", "--report", "report.html").json
    kept = cli(command, *SOURCE, "--json", "--set", "bars.splits=keep").json

    assert (adjusted["trades"], adjusted["net"]) == (plain["trades"], pytest.approx(plain["net"]))
    assert "(4 for 1)" in adjusted["caveats"][0]
    assert "(4 for 1)" in Path("report.html").read_text(encoding="utf-8")
    assert kept["net"] < -3
    assert "books it in full" in kept["caveats"][0]


def test_no_training_learns_from_a_split(tmp_path):
    bars = generate(3000)
    plain, split = (
        metagate.train(each, tmp_path / name).path.parents[1]
        for name, each in (("plain", bars), ("split", with_split(bars, 1500, 2)))
    )
    plain, split = (
        metagate.backtest(bars, models, start="2015-03-01") for models in (plain, split)
    )
    assert np.array_equal(plain.test.signals, split.test.signals, equal_nan=True)


@pytest.mark.slow
def test_no_walk_forward_books_a_split():
    bars = generate(6000)
    plain, split = (
        metagate.walk_forward(each).summary() for each in (bars, with_split(bars, 5000, 3))
    )
    assert split["net"] == pytest.approx(plain["net"])
    assert "(3 for 1)" in split["caveats"][0]


def test_a_negative_price_after_the_span_does_no_harm(cli, always_buys):
    bars = generate(600)
    bars.low[-20] = -1
    write_export(bars, Path("EURUSD_H1.csv"))
    assert "--until" in cli("backtest", *SOURCE).err
    assert cli("backtest", *SOURCE, "--until", "2015-02-02", "--json").json["trades"] > 0
    assert "low price" not in cli("train", *SOURCE, "--until", "2015-02-02").err


def test_columns_are_named_by_set(cli):
    frame = generate(50).to_frame().rename(columns={"close": "Zamknięcie"}).rename_axis("Data")
    frame.to_csv("bars.csv")
    names = ("--set", "bars.columns.date=Data", "--set", "bars.columns.close=5")
    assert cli("bars", "bars.csv", *names, "--json").json["last_close"] == frame.iloc[-1, 3]


def test_an_effect_from_a_workbook_s_sheet_is_clustered(cli):
    with pd.ExcelWriter("firms.xlsx") as book:
        for seed in (1, 2):
            panel(np.random.default_rng(seed)).to_excel(book, sheet_name=f"Survey {seed}")
    asked = ("effect", "firms.xlsx", "--outcome", "y", "--treatment", "d", "--covariates", "x0")
    assert "--sheet NAME" in cli(*asked).err
    assert "Clusters: 60, by firm." in cli(*asked, "--sheet", "Survey 2", "--cluster", "FIRM").out


def test_the_daily_bars_that_fill_old_history_are_left_out(tmp_path, capsys):
    bars = generate(3_600)
    row, at_midnight = np.arange(len(bars)), bars.time % DAY == 0
    is_holiday = row // 24 == 130  # it leaves one bar alone in its day
    filled = bars[at_midnight | ((row >= 2_400) & ~is_holiday)]

    trained = metagate.train(filled, tmp_path)

    assert trained.evidence.tester.bars.time.tolist() == filled.time[100:].tolist()
    assert "The first 100 bars" in capsys.readouterr().err
    assert any("daily bars" in oddity for oddity in metagate.describe_bars(filled).oddities)
