"""The config for the commands that watch or steer a daemon."""

from metagate.api.arguments import File
from metagate.api.notes import note
from metagate.core.config import Config
from metagate.core.overrides import Overrides
from metagate.daemon.state.last_good_config import load_despite_faults


def load_for_control(config: File | None, settings: Overrides | None) -> Config:
    """A typo must not keep the user from watching or stopping a daemon."""
    loaded, fault = load_despite_faults(config, settings)
    if fault:
        note(f"{fault} Meanwhile, the settings that last worked are used.")
    return loaded
