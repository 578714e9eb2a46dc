"""With this folder on PYTHONPATH, `import MetaTrader5` gives a served simulated terminal."""

import os
import sys

from metagate.simulator.remote import ADDRESS_VARIABLE, RemotePackage

sys.modules[__name__] = RemotePackage(os.environ[ADDRESS_VARIABLE])  # type: ignore[assignment]
