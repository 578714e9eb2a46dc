"""The adapter and the simulator against the real `MetaTrader5` package, with no terminal.

Without a terminal the package still checks its arguments: -2 means that it refused them.
"""

import inspect
import os
import re
from pathlib import Path

import pytest

from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.settings import TerminalSettings
from metagate.core.timeframes import Timeframe
from metagate.daemon.broker.mt5 import adapter
from metagate.daemon.broker.protocol import DisconnectedError
from metagate.daemon.broker.records import Cancellation
from metagate.daemon.doctor.examination import examine
from metagate.simulator.constants import CONSTANTS
from metagate.simulator.structures import STRUCTURES
from metagate.simulator.terminal import Outcome

# With a terminal at hand, these orders would be real.
pytestmark = pytest.mark.skipif(
    not os.environ.get("METAGATE_NO_TERMINAL"), reason=".ci/windows runs these, under Wine"
)
REFUSED = -2


@pytest.fixture
def real():
    import MetaTrader5

    return MetaTrader5


class Recorder:
    def __init__(self, mt5, calls):
        self._mt5, self._calls = mt5, calls

    def __getattr__(self, name):
        if not callable(found := getattr(self._mt5, name)):
            return found

        def call(*unnamed, **named):
            self._calls[repr((name, unnamed, named))] = (name, unnamed, named)
            return invoke(found, unnamed, named)

        return call


def invoke(function, unnamed, named):
    """The package refuses even an empty `**named` on an order."""
    return function(*unnamed, **named) if named else function(*unnamed)


def calls_of_an_eventful_day(make_rig, monkeypatch):
    market = {"symbol": "EURUSD", "timeframe": "H1", "risk_percent": 1}
    rig, calls = make_rig({"markets": [market], "rule": {"take_profit_multiple": 20}}), {}
    attach = rig.mt5.for_another_process
    monkeypatch.setattr(rig.mt5, "for_another_process", lambda: Recorder(attach(), calls))
    rig.start().next_bar(BUY).next_bar(SELL)
    rig.mt5.user.set_stops(rig.positions[0].identifier)
    rig.run(5).next_bar(FLAT)
    rig.mt5.faults.outcomes.append(Outcome(10008, fills=1, after_seconds=5))
    rig.next_bar(BUY, seconds=8).command("retrain").run(5)
    held = rig.positions[0]

    settings = rig.settings
    terminal = adapter.MT5Broker(rig.mt5.for_another_process(), settings.terminal)
    list(examine(settings, lambda: terminal, rig.clock, test_order=True))
    terminal.connect()
    for timeframe in Timeframe:
        terminal.bars(rig.strategy.feed.spec.instrument, timeframe, 10)
    terminal.first_minute("EURUSD", rig.strategy.feed.forming, rig.strategy.feed.server_time)
    terminal.ticks("EURUSD", rig.strategy.feed.forming, rig.strategy.feed.server_time)
    terminal.symbols()
    terminal.past_order(held.ticket)
    terminal.deals_of(held.identifier)
    terminal.send(Cancellation(held.ticket))
    account = rig.mt5.broker.account
    named = TerminalSettings(
        path=Path("Нет такой папки", "terminal64.exe"),
        login=account.login,
        server=account.server,
        portable=True,
    )
    for password in ("пароль", None):
        adapter.MT5Broker(rig.mt5.for_another_process(), named, password).connect()
    return list(calls.values())


def test_the_package_accepts_every_call_that_the_adapter_makes(real, make_rig, monkeypatch):
    calls = calls_of_an_eventful_day(make_rig, monkeypatch)
    possible = set(re.findall(r"self\._mt5\.(\w+)\(", inspect.getsource(adapter)))
    assert {name for name, _, _ in calls} | {"last_error"} == possible
    requests = [unnamed[0] for name, unnamed, _ in calls if name == "order_send"]
    assert {(request["action"], "position" in request) for request in requests} == {
        (real.TRADE_ACTION_DEAL, False),
        (real.TRADE_ACTION_DEAL, True),
        (real.TRADE_ACTION_SLTP, True),
        (real.TRADE_ACTION_REMOVE, False),
    }
    for name, unnamed, named in calls:
        real.terminal_info()  # clears any earlier refusal
        result = invoke(getattr(real, name), unnamed, named)
        assert not (name == "initialize" and result), "a terminal is installed here"
        assert real.last_error()[0] != REFUSED, (name, unnamed, named, real.last_error())


def test_the_package_does_refuse_a_wrong_argument(real):
    real.order_send({"volume": 1})
    assert real.last_error()[0] == REFUSED


def test_the_simulators_constants_are_the_packages(real):
    numbers = {name: n for name, n in vars(real).items() if name.isupper() and isinstance(n, int)}
    assert numbers == CONSTANTS


def test_the_simulators_structures_are_the_packages(real):
    def fields(namespace):
        return {
            name: kind.__match_args__
            for name, kind in namespace.items()
            if isinstance(kind, type) and issubclass(kind, tuple)
        }

    assert fields(vars(real)) == fields(STRUCTURES)


def test_a_missing_terminal_gets_its_remedy(real):
    with pytest.raises(DisconnectedError, match=r"terminal\.path"):
        adapter.MT5Broker(real, TerminalSettings(timeout_seconds=1)).connect()
