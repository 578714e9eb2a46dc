import shutil
from pathlib import Path

import pytest

from metagate.core.registry import MAIN
from metagate.core.rule import Rule
from tests.browser import check_page
from tests.bundles import logistic_model
from tests.daemon.rig import Rig

CONFIG = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n'
MODELS = {"main": logistic_model((0, 900)), "meta": logistic_model((600, 0), 0.5)}


@pytest.fixture
def rig(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG, encoding="utf-8")
    rig = Rig(tmp_path / "state")
    rig.signal = None
    return rig.start(**MODELS)


def trade(rig, bars):
    for _ in range(bars):
        rig.next_bar(seconds=7)


def compared(cli, *options):
    return cli("trades", "--compare", "--json", *options).json["markets"]["EURUSD_H1"]


def test_an_undisturbed_daemon_matches_the_tester_across_a_change_of_bundle(rig, cli):
    first = rig.strategy.bundle.manifest.id
    trade(rig, 30)
    while not rig.positions:
        trade(rig, 1)
    last_bar = rig.strategy.bundle.manifest.last_bar
    rig.write_bundle(**MODELS, last_bar=last_bar, rule=Rule(0.6, max_age_bars=4, stop_multiple=12))
    trade(rig, 30)

    found = compared(cli)
    assert found["same_trades"] == found["live_trades"] == found["tester_trades"] > 5
    assert found["live_points"] == found["tester_points"]
    assert f"They have {found['same_trades']} trades in common." in cli("trades", "--compare").out
    assert 0 < compared(cli, "--from", "2024-01-11")["live_trades"] < found["live_trades"]

    shutil.rmtree(rig.store().folder / first)
    assert "Some trades are left out" in cli("trades", "--compare").out


@pytest.mark.parametrize("damaged", [0, 1, 2])
def test_a_damaged_bundle_leaves_out_only_its_own_trades(rig, cli, damaged):
    last_bar = rig.strategy.bundle.manifest.last_bar
    for _ in range(2):
        trade(rig, 25)
        rig.write_bundle(**MODELS, last_bar=last_bar)
    trade(rig, 25)
    whole = compared(cli)

    (rig.store().folder / rig.store().ids()[damaged] / MAIN).write_bytes(b"rubbish")

    found = compared(cli)
    assert "left out" in found["note"]
    assert whole["same_trades"] / 3 < found["same_trades"] < whole["same_trades"]


def test_the_report_lists_the_trades_that_a_pause_missed(rig, cli, browser):
    trade(rig, 20)
    trade(rig.command("pause"), 25)

    listed = cli("trades", "--report", "trades.html", "--json").json["trades"]

    found, page = compared(cli), check_page(browser, Path("trades.html").absolute().as_uri())
    missed = found["tester_trades"] - found["live_trades"]
    assert missed == len(found["differences"]) > 0
    assert [table.locator("tr").count() for table in page.locator("tbody").all()] == [
        missed,
        4,
        len(listed),
    ]


def test_before_any_trade_the_report_says_why_it_is_empty(cli):
    Path("config.toml").write_text(CONFIG, encoding="utf-8")
    assert cli("trades", "--report", "trades.html").status == 0
    assert "saved no bars" in Path("trades.html").read_text(encoding="utf-8")
