"""The adapter against habits of the terminal that its users report."""

import pytest

from metagate.core.rule import BUY, FLAT
from metagate.core.timeframes import HOUR, MINUTE
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.broker.protocol import DisconnectedError
from metagate.simulator.constants import PIPE_NOT_ANSWERING, PROCESS_NOT_CREATED
from metagate.simulator.markets import generate
from metagate.simulator.terminal import Habits, SimulatedAccount, SimulatedSymbol
from tests.daemon.rig import START

ACCOUNT = SimulatedAccount()
LOGIN = {"terminal": {"login": ACCOUNT.login, "server": ACCOUNT.server}}


def connected(rig):
    broker = MT5Broker(rig.mt5.for_another_process(), rig.settings.terminal)
    broker.connect()
    return broker


@pytest.mark.parametrize("offline", [False, True])
def test_a_reconnection_does_not_log_in_again_so_exits_still_work(make_rig, offline):
    habits = Habits(switch_turns_algo_off=True, offline_reads_are_cached=False)
    rig = make_rig(LOGIN, habits=habits).start().next_bar(BUY)
    assert rig.exposure == [0.1]
    rig.mt5.faults.pipe_breaks += 1
    rig.mt5.set_online(not offline)
    rig.run(10).mt5.set_online(True)
    assert rig.run(20).next_bar(FLAT).exposure == []


def test_it_logs_in_when_another_account_is_open(make_rig):
    rig = make_rig(LOGIN)
    rig.mt5.switch_account(SimulatedAccount(login=2))
    assert connected(rig).account().login == ACCOUNT.login


def test_it_logs_in_when_the_terminal_has_no_password_of_its_own(make_rig):
    rig = make_rig(LOGIN)
    rig.mt5.faults.initialize_errors.append(-6)
    assert connected(rig).account().login == ACCOUNT.login


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (-10003, "Install the 64-bit"),
        (PIPE_NOT_ANSWERING, "tick Python integration, then restart"),
        (PROCESS_NOT_CREATED, "may run it"),
    ],
)
def test_each_text_of_10003_gets_its_own_remedy(make_rig, error, remedy):
    rig = make_rig(LOGIN)
    rig.mt5.faults.initialize_errors.append(error)
    with pytest.raises(DisconnectedError, match=remedy):
        connected(rig)


def test_retcode_0_with_done_is_done(make_rig):
    rig = make_rig(habits=Habits(done_retcode=0)).start().next_bar(BUY)
    assert (rig.exposure, rig.strategy.decision.outcome) == ([0.1], "Entry: done.")
    assert (rig.next_bar(FLAT).exposure, len(rig.mt5.sent)) == ([], 2)


def test_a_bar_from_outside_the_asked_range_is_ignored(make_rig):
    bars = generate(600, timeframe="M1", start=START.replace(hour=6))
    rig = make_rig(instruments=[SimulatedSymbol(bars)], habits=Habits(stray_bars=1))
    now, broker = int(rig.server_time), connected(rig)
    rig.mt5.back_office.remove_bars("EURUSD", now - HOUR, now)
    assert broker.first_minute("EURUSD", now - HOUR, now - MINUTE) is None
    assert broker.first_minute("EURUSD", now - HOUR, now) == now
