from dataclasses import replace

from metagate.core.rule import BUY, FLAT
from metagate.core.timeframes import DAY, MINUTE
from metagate.daemon.state.journal import Deployment, Journal
from metagate.daemon.state.records import Deal, Decision


def add_old_decisions(rig, days, count):
    newest = rig.strategy.decision
    times = [newest.bar_time - days * DAY - k * MINUTE for k in range(count)]
    rig.journal.put(*(replace(newest, bar_time=time) for time in times))
    rig.journal.flush()


def test_old_decisions_are_deleted_by_default_and_trades_and_deals_are_not(make_rig):
    rig = make_rig().start().next_bar(BUY).next_bar(FLAT)
    add_old_decisions(rig, 360, 10)
    kept = rig.journal.records(Decision)
    add_old_decisions(rig, 368, 1_200)

    rig.start().run(5)

    assert rig.journal.records(Decision) == kept
    assert (len(rig.journal.trades()), len(rig.journal.records(Deal))) == (1, 2)


def test_pruning_can_be_switched_off(make_rig):
    rig = make_rig({"monitor": {"keep_decisions_days": 0}}).start()
    add_old_decisions(rig, 4_000, 10)

    assert len(rig.start().run(5).journal.records(Decision)) == 11


def test_a_bundle_that_returns_after_a_rollback_has_two_deployments():
    journal = Journal()
    for bar, bundle in enumerate("aabaaa"):
        journal.put(Decision("m", bar, bar + 1, 0, bundle, 0.5, 0.5, 0, 0, "hold", 0.0, False))
    journal.flush()

    expected = [Deployment("a", 1, 2), Deployment("b", 3, 3), Deployment("a", 4, 6)]
    assert (journal.deployments("m"), journal.deployments("other")) == (expected, [])
