"""Copy the state folder and the config."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from metagate.api.arguments import File
from metagate.api.control_config import load_for_control
from metagate.api.notes import note
from metagate.core.config import Config, without_secrets
from metagate.core.errors import InputError
from metagate.core.outputs import check_output_folder
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.state.backup import copy_state
from metagate.daemon.state.paths import StateFolder


@dataclass(frozen=True, repr=False)
class BackupResult(Summarised):
    path: Path
    files: int
    bytes: int


def backup(
    out: File | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> BackupResult:
    """Copy the journal, bars, bundles and config to a new folder, also while a daemon runs.

    The copy is itself a state folder. Without `out`, it goes to `backups`, beside the original.
    """
    loaded = load_for_control(config, settings)
    state = loaded.settings.state_dir
    if not state.is_dir():
        raise InputError(f"There is no state folder {state} yet. Run this beside config.toml.")
    dated = f"{state.name}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]
    target = Path(out).absolute() if out else state.parent / "backups" / dated
    check_output_folder(target)
    if target.resolve().is_relative_to(state.resolve()):
        raise InputError(f"{target} is inside the state folder. Name a folder outside it.")
    if target.exists() and any(target.iterdir()):
        raise InputError(
            f"{target} is not empty, and a backup replaces nothing. Name a new folder."
        )
    copy_state(
        StateFolder(state), target, loaded.path and loaded.path.resolve(), _config_files(loaded)
    )
    sizes = [path.stat().st_size for path in target.rglob("*") if path.is_file()]
    return BackupResult(target, len(sizes), sum(sizes))


def _config_files(config: Config) -> dict[Path, bytes]:
    """The config without its secrets, and the files that the daemon needs to trade by it."""
    if not config.path:
        return {}
    files = {}
    try:
        files[Path(config.path.name)] = without_secrets(config.path).encode()
    except InputError:
        note("The config is wrong, so the backup has only last-good-config.toml in its place.")
    named = [(each.training.extension, each.risk.blackouts) for each in config.settings.markets]
    for path in dict.fromkeys(path for paths in named for path in paths if path):
        try:
            files[_place_in_backup(path, config.path.parent)] = path.read_bytes()
        except OSError as error:
            note(f"The backup lacks {path}: {error.strerror}.")
    return files


def _place_in_backup(file: Path, config_folder: Path) -> Path:
    """A file beside the config keeps its relative path, and any other its whole one."""
    file, config_folder = Path(os.path.normpath(file)), Path(os.path.normpath(config_folder))
    if file.is_relative_to(config_folder):
        return file.relative_to(config_folder)
    return Path("elsewhere", file.drive.replace(":", "").strip("\\"), *file.parts[1:])
