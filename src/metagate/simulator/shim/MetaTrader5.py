"""With this folder on PYTHONPATH, `import MetaTrader5` gives a served simulated terminal."""

import os
import sys

from metagate.simulator.remote import ADDRESS_VARIABLE, Package

sys.modules[__name__] = Package(os.environ[ADDRESS_VARIABLE])  # type: ignore[assignment]
