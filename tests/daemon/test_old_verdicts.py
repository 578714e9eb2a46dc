"""A `proven` from a bundle of format 1 opens no real money."""

import pytest

from metagate.core.rule import BUY, FLAT
from metagate.simulator.terminal import SimulatedAccount


@pytest.fixture
def real(make_rig):
    return make_rig({"allow_real_money": True}, account=SimulatedAccount(demo=False))


def test_the_market_retrains_at_once_and_enters_when_proven_anew(real):
    assert real.start(outcome="proven", format=1).next_bar(BUY, seconds=5).exposure == []
    assert "needs a new training" in real.why()

    real.trainings[0].succeed(outcome="proven")

    assert real.run(2).next_bar(BUY).exposure == [0.1]


def test_a_pinned_market_retrains_once_and_waits_for_a_promotion(real):
    real.store().pin(real.write_bundle(outcome="proven", format=1))
    new = real.start().run(5).trainings[0].succeed(outcome="proven")

    assert real.run(2).next_bar(BUY, seconds=5).exposure == []
    assert "models promote" in real.why()
    assert len(real.trainings) == 1
    real.store().pin(new)
    assert real.run(2).next_bar(BUY).exposure == [0.1]


def test_exits_go_on(real):
    assert real.start(outcome="proven").next_bar(BUY).exposure == [0.1]
    real.write_bundle(outcome="proven", format=1)

    assert real.run(2).next_bar(FLAT).exposure == []
