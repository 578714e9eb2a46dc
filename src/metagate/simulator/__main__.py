"""Serves a simulated terminal with a demo account, so that any command can be tried without one.

Set the variables that it prints in another console, and run metagate there. The prices are
generated, with a planted edge, and the markets never close.
"""

import argparse
import sys
import time
from contextlib import suppress

from metagate.core.timeframes import Timeframe, to_datetime
from metagate.simulator.clock import RunningClock, ServerClock
from metagate.simulator.markets import generate
from metagate.simulator.remote import serve
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol, SimulatedTerminal

_PAST_BARS, _FUTURE_BARS = 20_000, 20_000


def main() -> None:
    parser = argparse.ArgumentParser("python -m simulator", description=__doc__)
    parser.add_argument("symbols", nargs="*", default=["EURUSD"])
    parser.add_argument("--timeframe", type=Timeframe, choices=list(Timeframe)[:-2], default="M1")
    parser.add_argument("--netting", action="store_true", help="else the account hedges")
    given = parser.parse_args()

    clock = RunningClock()
    start = to_datetime(ServerClock().from_utc(clock.time()) - _PAST_BARS * given.timeframe.seconds)
    instruments = [
        SimulatedSymbol(
            generate(
                _PAST_BARS + _FUTURE_BARS,
                seed=seed,
                edge=0.8,
                symbol=symbol,
                timeframe=given.timeframe,
                start=start,
                spread_points=1,
                weekends=False,
            )
        )
        for seed, symbol in enumerate(given.symbols)
    ]
    terminal = SimulatedTerminal(clock, instruments, SimulatedAccount(hedging=not given.netting))
    with serve(terminal) as served, suppress(KeyboardInterrupt):
        for name, value in served.environment.items():
            sys.stdout.buffer.write(f"{name}={value}\n".encode())  # whatever the code page
        sys.stdout.flush()
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    main()
