"""The seeded fault simulation, and proof that it can fail."""

import itertools

import pytest

from metagate.core.rule import BUY, SELL
from metagate.daemon.broker.mt5.retcodes import RETCODES
from metagate.daemon.broker.records import Reply, ReplyStatus
from metagate.daemon.execution.portfolio import Portfolio
from metagate.daemon.execution.reconciliation.positions import PositionReconciler
from metagate.daemon.state.journal import Journal
from metagate.simulator.terminal import Outcome
from tests.faults.host import Crash
from tests.faults.simulation import settle, simulate
from tests.faults.storm import MAY_FILL, NEVER_FILL, Storm
from tests.faults.world import ACCOUNTS, World

SEEDS = range(200)


def violations(seeds):
    return (f"seed {seed}: {found}" for seed in seeds for found in simulate(seed).audit.violations)


def test_a_few_seeds_end_with_no_violation():
    assert list(violations(SEEDS[:12])) == []


@pytest.mark.slow
def test_200_seeds_meet_every_reply_and_fault_and_end_with_no_violation():
    replies, events = set(), set()
    for seed in SEEDS:
        world = simulate(seed)
        assert not world.audit.violations, f"python -m benchmarks.faults --seed {seed}"
        done = world.mt5.habits.done_retcode  # the log has 10009, however the server spells it
        replies |= {done if sent.retcode == 10009 else sent.retcode for sent in world.mt5.sent}
        events |= {event for _, event in world.trace if isinstance(event, str)}
    assert events >= {name for name in dir(Storm) if name.startswith(("fault_", "mishap_"))}
    assert replies >= {0, 10009, 10010, *MAY_FILL, *NEVER_FILL}


def test_a_seed_replays_exactly():
    first, again, other = simulate(7), simulate(7), simulate(10)
    assert first.trace == again.trace != other.trace
    assert first.mt5.books.deals.records == again.mt5.books.deals.records


def resend_blindly(monkeypatch):
    for code in MAY_FILL:
        monkeypatch.setitem(RETCODES, code, Reply(ReplyStatus.RETRY, "try again"))


def send_before_writing(monkeypatch):
    flush = Journal.flush
    monkeypatch.setattr(Journal, "flush", lambda self, durable=False: durable or flush(self))


def own_whatever_is_in_the_symbol(monkeypatch):
    read_list = PositionReconciler.read_list

    def adopting(self):
        read_list(self)
        for order in [each for each in self._journal.latest_orders(9) if each.is_entry][:1]:
            for listed in self.listed.values():
                if listed.symbol == order.symbol:
                    self.add_opened_by(order, listed.id)

    monkeypatch.setattr(PositionReconciler, "read_list", adopting)


def ignore_foreign_positions_when_netting(monkeypatch):
    monkeypatch.setattr(Portfolio, "has_foreign_position", lambda *_: False)


@pytest.mark.parametrize(
    ("plant", "broken"),
    [
        (resend_blindly, "exposure"),
        (send_before_writing, "exposure"),
        (own_whatever_is_in_the_symbol, "foreign"),
        (ignore_foreign_positions_when_netting, "foreign"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, broken):
    plant(monkeypatch)
    assert any(f": {broken}:" in found for found in violations(SEEDS))


@pytest.mark.slow
@pytest.mark.parametrize("power_cut", [False, True])
@pytest.mark.parametrize("retcode", [10009, None])
@pytest.mark.parametrize("kind", ACCOUNTS)
def test_death_at_each_call_and_commit_of_a_reversal(kind, retcode, power_cut):
    died_at = []
    for step in itertools.count():
        seams = itertools.count()

        def die(name, step=step, seams=seams):
            if next(seams) == step:
                died_at.append(name)
                raise Crash

        with World(2, kind, plain=True) as world:
            prepare_reversal(world, retcode)
            world.at_seam, world.host.power_is_cut = die, power_cut
            world.step()
            world.at_seam = lambda name: None
            settle(world)
        assert not world.audit.violations, f"after death at seam {step}, {died_at[-1]}"
        if len(died_at) <= step:
            break
    assert died_at.count("after send") == 2
    assert died_at.count("before commit") >= 4


def prepare_reversal(world, retcode):
    """The world's next step closes a long position and opens a short one."""
    turning, other = world.settings.markets
    closed = world.audit.closed_bar(turning)
    world.signals[other.name].forced[0] = 0
    world.signals[turning.name].forced |= {0: 0, closed + 60: BUY, closed + 120: SELL}
    for _ in range(10):
        world.step()
        world.clock.sleep(1)
    assert [held.side for held in world.mt5.books.positions.values()] == [BUY]
    world.mt5.user.set_stops(*world.mt5.books.positions, sl=1.0)
    world.clock.sleep(55)
    world.mt5.faults.outcomes.extend([Outcome(retcode, fills=1.0)] * 2)
