"""Opens the real terminal. This is the one place that imports the MetaTrader5 package."""

import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING

from metagate.core.config import Config, readable_secrets
from metagate.core.errors import InputError

if TYPE_CHECKING:
    from metagate.daemon.broker.mt5 import MT5Broker
    from metagate.daemon.broker.protocol import Pulse


def open_terminal(
    config: Config, pulse: "Pulse | None" = None, *, despite_secrets: bool = False
) -> "MT5Broker":
    """`despite_secrets` does without the password if its file is spoilt: most terminals keep it."""
    from metagate.daemon.broker.mt5 import MT5Broker
    from metagate.daemon.broker.protocol import no_pulse

    require_package()
    try:
        import MetaTrader5
    except ImportError as error:
        raise InputError(f"The MetaTrader5 package does not load ({error}). Reinstall.") from None
    secrets, fault = readable_secrets(config.path)
    if fault and not despite_secrets:
        raise InputError(fault)
    secret = secrets.password.get_secret_value() if secrets.password else None
    return MT5Broker(MetaTrader5, config.settings.terminal, secret, pulse or no_pulse)


def require_package() -> None:
    if "MetaTrader5" not in sys.modules and not find_spec("MetaTrader5"):
        raise InputError(
            "The MetaTrader5 package is not installed; it exists only for Windows. Run metagate "
            "on Windows, or in a Windows Python under Wine. `metagate demo` needs neither."
        )
