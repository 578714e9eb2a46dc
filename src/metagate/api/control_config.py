"""The config for the commands that watch or steer a daemon."""

from dataclasses import replace

from metagate.api.arguments import File
from metagate.api.notes import note
from metagate.core.config import Config
from metagate.core.overrides import Overrides
from metagate.daemon.monitor.running import read_snapshot
from metagate.daemon.state.last_good_config import folders_run_from, load_despite_faults


def load_for_control(config: File | None, settings: Overrides | None) -> Config:
    """A typo must not keep the user from watching or stopping a daemon."""
    loaded, fault = load_despite_faults(config, settings)
    if fault:
        note(f"{fault} Meanwhile, the settings that last worked are used.")
    return with_running_folder(loaded)


def with_running_folder(config: Config) -> Config:
    """A daemon stays in its state folder until a restart, even if `state_dir` has been edited."""
    if config.path and "state_dir" not in config.overrides and not read_snapshot(config.settings):
        for folder in folders_run_from(config.path):
            settings = config.settings.model_copy(update={"state_dir": folder})
            if read_snapshot(settings):
                return replace(config, settings=settings)
    return config
