"""What a released version stored still opens, whole. Never change a zip: add one.

Each is the config and state folder of `metagate demo --set training.history_bars=1500`.
"""

import shutil
from pathlib import Path

import pytest

from metagate.core.archive import read_archive
from metagate.core.bundle import Bundle
from metagate.core.config import load_config
from metagate.core.registry import ModelRegistry
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Deal, Decision, Order

MARKET = "DEMO_H1"


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def state(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return load_config(tmp_path / "config.toml").settings.state_dir


def test_the_journal_keeps_every_trade_order_and_deal(state, cli):
    trades = cli("trades", "--json").json["trades"]

    with Journal.reading(state / "journal.sqlite") as journal:
        assert len(journal.records(Order)) == len(journal.records(Deal)) == 2 * len(trades) > 0
    profit = cli("status", "--json").json["profit"]
    assert sum(trade["profit"] for trade in trades) == pytest.approx(profit)


def test_a_stored_bundle_scores_the_stored_bars_as_it_did_then(state):
    store = ModelRegistry(state / "models" / MARKET)
    bundle = Bundle.load(store, store.previous())
    bars = read_archive(state / "bars" / f"{MARKET}.npz").bars
    with Journal.reading(state / "journal.sqlite") as journal:
        decisions = journal.records(Decision)
    then = [d for d in decisions if d.bundle == bundle.manifest.id and d.bar_time <= bars.time[-1]]

    p_buy, p_gate = bundle.signals(bars)

    rows = bars.time.searchsorted([decision.bar_time for decision in then])
    assert len(rows) > 100
    assert p_buy[rows] == pytest.approx([decision.p_buy for decision in then], abs=1e-6)
    assert p_gate[rows] == pytest.approx([decision.p_gate for decision in then], abs=1e-6)


@pytest.mark.usefixtures("state")
def test_the_commands_carry_on_from_it(cli):
    assert cli("backtest", "--from", "2024-01-01", "--report", "r.html", "--json").json["trades"]
    assert cli("train", "--json").json["current"]
    assert cli("models", "rollback").status == 0
