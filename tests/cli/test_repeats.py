"""No value that the user gave is dropped in silence."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "line",
    [
        "train --bars a.csv --bars b.csv",
        "train --bars=a.csv --seed 1 --seed=2",
        "pause --market A --market B",
        "trades --csv a.csv --trades b.csv",
        "models list --models a --models b",
        "status --config a.toml --config b.toml",
        "effect t.csv --outcome a --outcome b --treatment c",
        "init --offline --funded --not-funded",
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(cli, line):
    ran = cli(*line.split())
    assert (ran.status, "is given 2 times" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        "status --set rule.stop_multiple=1 --set rule.stop_multiple=2",
        "train --bars a.csv --seed 1 --set training.seed=2",
        "walk-forward --bars a.csv --recipe default --set training.recipe=article",
    ],
)
def test_a_setting_with_two_values_is_refused(cli, line):
    ran = cli(*line.split())
    assert (ran.status, "given twice" in ran.err) == (2, True)


def test_lists_and_plain_flags_may_be_repeated(cli):
    ran = cli(*["init", "--offline", "--offline", "--symbol", "A", "--symbol", "B", "--json"])
    assert ran.json["markets"] == ["A_H1", "B_H1"]


def test_a_symbol_is_not_ignored_when_there_are_no_bars_to_name(cli):
    Path("config.toml").write_text('[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n')
    ran = cli("train", "--symbol", "GBPUSD")
    assert (ran.status, "--market" in ran.err) == (2, True)
