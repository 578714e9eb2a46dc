"""`metagate simulator`."""

import sys
import time
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from metagate.cli.options import Config, Set


def simulator(
    symbols: Annotated[
        list[str] | None, Argument(metavar="[SYMBOL]...", help="Default: EURUSD.")
    ] = None,
    timeframe: Annotated[str, Option(metavar="NAME", help="M1 to D1.")] = "M1",
    netting: Annotated[
        bool, Option("--netting", help="Simulate a netting account, not a hedging one.")
    ] = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Serve a simulated terminal, to try any command without a real one.

    Set the variables that it prints in another console, and run metagate there. The prices are
    generated, with a planted edge, and the markets never close. It ignores the config.

    Example: metagate simulator EURUSD XAUUSD --timeframe M1
    """
    from metagate.api.simulator import serve_simulator

    serving = serve_simulator(symbols or ["EURUSD"], timeframe=timeframe, netting=netting)
    with serving as environment, suppress(KeyboardInterrupt):
        for name, value in environment.items():
            sys.stdout.buffer.write(f"{name}={value}\n".encode())  # whatever the code page
        sys.stdout.flush()
        while True:
            time.sleep(3600)
