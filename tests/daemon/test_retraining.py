import shutil
from datetime import UTC, datetime

import pytest

from metagate.core.archive import archive_path, read_archive
from metagate.core.costs import Costs
from metagate.core.registry import MAIN
from metagate.core.rule import BUY, SELL
from metagate.core.timeframes import DAY, HOUR
from metagate.simulator.terminal import SimulatedSymbol
from tests.daemon.rig import hourly_bars

SATURDAY = datetime(2024, 1, 13, 6, tzinfo=UTC).timestamp()


def at_saturday(rig, seconds=0):
    rig.clock.advance_to(SATURDAY + seconds)
    return rig.run(5)


def in_use(rig):
    return rig.strategy.bundle.manifest.id


def test_the_schedule_trains_on_the_archive_and_swaps_with_the_position_open(rig):
    rig.next_bar(BUY)
    held = rig.positions[0]
    stop = held.sl_points
    assert at_saturday(rig, -10).trainings == []

    (training,) = at_saturday(rig).trainings
    new = training.succeed()
    rig.run(2)

    assert in_use(rig) == rig.store().index().current == new
    assert (rig.positions, held.sl_points) == ([held], stop)
    bars = read_archive(archive_path(rig.settings.state_dir, "EURUSD_H1")).bars
    assert bars.time[-1] == datetime(2024, 1, 12, 22, tzinfo=UTC).timestamp()
    assert rig.next_bar(SELL).exposure == [-0.1]
    assert rig.strategy.decision.bundle == new
    assert len(rig.trainings) == 1


def test_a_retraining_is_charged_the_commission_of_past_deals(rig):
    rig.mt5.instruments["EURUSD"].costs = Costs(commission=7e-5)
    rig.next_bar(BUY).next_bar(SELL)

    at_saturday(rig)

    costs = read_archive(archive_path(rig.settings.state_dir, "EURUSD_H1")).costs
    assert costs.commission_points == 7


def test_runs_missed_while_the_host_was_down_happen_once(rig):
    rig.clock.sleep(21 * DAY)

    (training,) = rig.start().run(5).trainings
    training.succeed()

    assert len(rig.run(5).start().run(600, step=10).trainings) == 1


def test_a_training_cut_short_by_a_stop_is_ended_and_happens_again(rig):
    at_saturday(rig).worker.close()

    assert [training.killed for training in rig.start().run(5).trainings] == [True, False]


def test_a_failed_or_overlong_training_keeps_the_old_bundle(rig):
    old = in_use(rig)
    at_saturday(rig).trainings[0].fail("Training 50%\nmetagate: Too few bars.")
    rig.run(2).command("retrain").run(5).run(HOUR + 120, step=60)

    assert rig.heard("training_failed") == [
        "Training failed. Too few bars.",
        "Training failed 2 times running. It took over 60 minutes.",
    ]
    assert rig.trainings[1].killed
    assert in_use(rig) == rig.store().index().current == old


@pytest.mark.parametrize("fault", [{"symbol": "GBPUSD"}, {"timeframe": "M5"}, {"clock": "UTC"}])
def test_a_new_bundle_that_does_not_fit_is_not_made_current(rig, fault):
    old = in_use(rig)
    at_saturday(rig).trainings[0].succeed(**fault)

    assert rig.run(2).heard("training_failed")
    assert in_use(rig) == rig.store().index().current == old


def test_with_no_bundle_it_trains_first_and_retries_with_backoff(make_rig):
    rig = make_rig().start(bundles=False).run(5)
    rig.signal = BUY
    rig.trainings[0].fail()
    assert len(rig.run(55).trainings) == 1

    rig.run(15).trainings[1].succeed()

    assert rig.run(3).exposure == [0.1]


def test_a_pinned_bundle_outlasts_retraining(rig):
    pinned = in_use(rig)
    rig.store().pin(pinned)

    at_saturday(rig).trainings[0].succeed()

    assert in_use(rig.run(2)) == pinned
    assert "pinned" in rig.heard("verdict")[0]


def test_old_bundles_are_pruned(make_rig):
    rig = make_rig({"training": {"keep_bundles": 3}}).start()
    made = [rig.command("retrain").run(5).trainings[-1].succeed() for _ in range(5) if rig.run(2)]

    assert rig.run(2).store().ids() == made[-3:]


def test_the_archive_gets_the_terminals_swaps(make_rig):
    costs = Costs(swap_long=-7e-5, swap_short=2e-5, triple_swap_day=5)
    rig = make_rig(instruments=[SimulatedSymbol(hourly_bars(), costs)]).start(bundles=False).run(5)

    stored = read_archive(archive_path(rig.settings.state_dir, "EURUSD_H1")).costs
    assert (stored.swap_long_points, stored.swap_short_points) == (-7, 2)
    assert stored.triple_swap_day == 5


def test_a_damaged_current_bundle_falls_back_to_the_last_good_one(rig):
    good, damaged = in_use(rig), rig.write_bundle()
    assert in_use(rig.run(2)) == damaged

    (rig.store().folder / damaged / MAIN).write_bytes(b"rot")

    assert in_use(rig.run(2)) == in_use(rig.start()) == good
    assert "main.onnx does not match" in rig.heard("bundle_damaged")[0]
    assert rig.next_bar(BUY).exposure == [0.1]


def test_with_no_good_bundle_left_exits_go_on_and_entries_stop(rig):
    shutil.rmtree(rig.next_bar(BUY).store().folder / in_use(rig))

    assert rig.run(2).next_bar(SELL).exposure == []
    assert "damaged" in rig.why()
