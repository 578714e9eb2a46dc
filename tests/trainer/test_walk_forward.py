from datetime import timedelta

import numpy as np
import pytest

import metagate
from metagate.core.bundle import Bundle
from metagate.core.registry import ModelRegistry
from metagate.core.timeframes import to_datetime
from metagate.simulator.markets import generate, write_export
from tests.trainer.making import with_other_future

BARS = generate(3_400, edge=1)
START = to_datetime(BARS.time[3_000])


def test_it_retrains_each_saturday_on_the_bars_that_the_daemon_would_have_had(tmp_path):
    evidence = metagate.walk_forward(BARS, start=START, settings={"training.history_bars": 2_500})
    stops = [window.stop for window in evidence.windows]
    trained = metagate.train(BARS[stops[1] - 2_500 : stops[1]], tmp_path)
    p_buy, p_gate = Bundle.load(ModelRegistry(trained.path.parent), trained.manifest.id).signals(
        BARS
    )
    week = slice(stops[1] - 1, stops[2] - 1)

    assert stops == [3_000, 3_120, 3_240, 3_360]
    assert np.isnan(evidence.p_buy[:2_999]).all()
    np.testing.assert_allclose(evidence.p_buy[week], p_buy[week], atol=1e-5)
    for level in ("enter_gate", "turn_gate", "stay_gate"):
        own = p_gate[week] >= getattr(trained.manifest.rule, level)
        assert np.array_equal(evidence.p_gate[week] >= getattr(evidence.rule, level), own)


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
