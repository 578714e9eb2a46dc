"""The `MetaTrader5` package, or the simulator that stands in for it, as a `Broker`.

Nothing outside this folder knows the package's numbers and structures.
"""

from metagate.daemon.broker.mt5.adapter import MT5Broker

__all__ = ["MT5Broker"]
