import json
import os
import subprocess
import sys
import time

from metagate.simulator.clock import RunningClock, SimulatedClock
from metagate.simulator.markets import generate
from metagate.simulator.remote import ADDRESS_VARIABLE, RemotePackage, serve
from metagate.simulator.terminal import Outcome, ServerClock, SimulatedSymbol, SimulatedTerminal

BARS = generate(300)
BUY = {"action": 1, "symbol": "EURUSD", "volume": 0.1, "type": 0, "type_filling": 1}


def terminal(clock=SimulatedClock):
    return SimulatedTerminal(
        clock(BARS.time[200]), [SimulatedSymbol(BARS)], server_clock=ServerClock.fixed()
    )


def test_positions_outlive_the_process_that_opened_them():
    def run(code):
        command = [sys.executable, "-c", f"import MetaTrader5 as mt5; {code}"]
        return subprocess.check_output(command, env=os.environ | served.environment, text=True)

    with serve(terminal(RunningClock)) as served:
        run(f"mt5.initialize(); mt5.order_send({BUY})")
        seen = run("print(mt5.positions_get(), mt5.initialize(), mt5.positions_get()[0].volume)")
    assert seen.split() == ["None", "True", "0.1"]


def test_faults_refusals_and_blocks_cross_the_wire():
    with serve(terminal()) as served:
        mt5 = RemotePackage(served.environment[ADDRESS_VARIABLE])
        assert mt5.initialize()
        with served as local:
            local.faults.outcomes.append(Outcome(None, fills=1.0))
            local.faults.blocking_calls["copy_rates_from_pos"] = 0.05
        assert mt5.order_send(BUY, **{}) is None  # noqa: PIE804
        assert mt5.last_error() == (-2, "Unnamed arguments not allowed")
        assert mt5.order_send(BUY) is None
        assert isinstance(mt5.positions_get()[0], mt5.TradePosition)
        started = time.monotonic()
        rates = mt5.copy_rates_from_pos("EURUSD", mt5.TIMEFRAME_H1, 1, 200)
        assert time.monotonic() - started > 0.03
        assert rates["close"].tolist() == BARS.close[:200].tolist()


def test_a_caller_without_the_key_is_not_served():
    with serve(terminal()) as served:
        assert not RemotePackage(f"{served.port}:{'0' * 32}").initialize()


def test_the_package_has_every_public_function_of_the_terminal(shared):
    contract = json.loads((shared / "mt5" / "contract.json").read_text(encoding="utf-8"))
    assert all(callable(getattr(RemotePackage("0:key"), name)) for name in contract["functions"])


def test_the_command_prints_how_to_reach_a_live_market():
    with subprocess.Popen(
        [sys.executable, "-m", "metagate", "simulator"], stdout=subprocess.PIPE
    ) as server:
        try:
            lines = [server.stdout.readline().decode().strip() for _ in range(2)]
            mt5 = RemotePackage(dict(line.split("=", 1) for line in lines)[ADDRESS_VARIABLE])
            assert mt5.initialize()
            assert mt5.order_send(BUY).retcode == mt5.TRADE_RETCODE_DONE
        finally:
            server.kill()
