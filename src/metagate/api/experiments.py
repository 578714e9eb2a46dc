"""Tells an experiment from a market's own retraining, which alone reaches its daemon unasked."""

import os
from pathlib import Path

from metagate.core.config import DEFAULT_CONFIG, Config, load_config
from metagate.core.errors import InputError
from metagate.core.outputs import is_state_folder
from metagate.core.registry import ModelRegistry, checksum
from metagate.core.settings import Market


def is_daemons(registry: ModelRegistry) -> bool:
    """Whether a daemon trades from it, or will once one is started on its state folder."""
    folders = registry.folder.absolute().parent, registry.folder.resolve().parent
    return bool(registry.index().daemon_config) or any(
        folder.name.casefold() == "models" and is_state_folder(folder.parent) for folder in folders
    )


def is_own_retraining(config: Config, market: Market, registry: ModelRegistry) -> bool:
    """Whether training on the archive under `config` is just what the market's daemon would do."""
    own_folder = config.settings.models_dir / market.name
    if market.training.functions or not config.path:
        return False
    if registry.folder.resolve() != own_folder.resolve():
        return False
    # Until the daemon has retrained and so named its config, that is taken to be `config.toml`.
    usual = _identity(config.path.with_name(DEFAULT_CONFIG.name))
    return config_identity(config, market) == (registry.index().daemon_config or usual)


def config_identity(config: Config, market: Market) -> str:
    """The same for one config file, however it is edited, unless overrides change the market."""
    shaping = config.settings.market(market.name), config.settings.bars
    try:
        written = load_config(config.path).settings
        is_as_written = shaping in [(each, written.bars) for each in written.markets]
    except InputError:  # the file is right only with its overrides
        is_as_written = False
    overridden = "" if is_as_written else "".join(each.model_dump_json() for each in shaping)
    return _identity(config.path, overridden)


def _identity(path: Path | None, overridden: str = "") -> str:
    file = os.path.normcase(path.resolve()) if path else ""
    return checksum(f"{file}\n{overridden}".encode())[:12]
