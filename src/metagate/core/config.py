"""Reads `config.toml` and the secrets beside it."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from metagate.core.config_text import read_text, read_toml
from metagate.core.errors import InputError
from metagate.core.outputs import protect, protect_state
from metagate.core.overrides import Overrides, apply_overrides, as_options, dotted
from metagate.core.settings import Secrets, Settings

DEFAULT_CONFIG = Path("config.toml")


@dataclass(frozen=True)
class Config:
    """Checked settings, and where they came from."""

    settings: Settings
    path: Path | None
    overrides: Overrides

    def options(self) -> list[str]:
        """The options that give another metagate process the same settings."""
        return ([f"--config={self.path}"] if self.path else []) + as_options(self.overrides)


def find_config(path: str | os.PathLike[str] | None) -> Path | None:
    """The config that the user named, or else the one in this folder, if there is one."""
    found = Path(path) if path else _if_there(DEFAULT_CONFIG)
    return found and found.absolute()


def load_config(
    path: str | os.PathLike[str] | None = None, overrides: Overrides | None = None
) -> Config:
    found = find_config(path)
    given = read_toml(found) if found else {}
    apply_overrides(given, overrides)
    settings = check_settings(given, found)
    protect(found or DEFAULT_CONFIG, _folder(found) / "secrets.env", *_named_files(settings))
    protect_state(settings.state_dir)
    return Config(settings, found, dotted(overrides))


def check_settings(given: dict[str, Any], path: Path | None) -> Settings:
    try:
        return Settings.model_validate(given, context={"folder": _folder(path)})
    except ValidationError as error:
        raise InputError(f"{path or 'Settings'}: {explain(error)}") from None


def load_secrets(config: Path | None = None) -> Secrets:
    from dotenv import dotenv_values

    path = _if_there(_folder(find_config(config)) / "secrets.env")
    stream = io.StringIO(read_text(path) if path else "")
    return _secrets_among({**dotenv_values(stream=stream, interpolate=False), **os.environ})


def readable_secrets(config: Path | None) -> tuple[Secrets, str]:
    """The secrets, and any fault in secrets.env. After a fault, only the environment is read."""
    try:
        return load_secrets(config), ""
    except InputError as error:
        return _secrets_among(os.environ), str(error)


def without_secrets(config: Path) -> str:
    """A valid config's text without its secrets. Comments go too, as they may hold old ones."""
    import tomlkit  # slow to import

    given = read_toml(config)
    check_settings(given, config)  # a mistyped key could hide a secret
    given.get("alerts", {}).pop("urls", None)
    given.get("monitor", {}).pop("heartbeat_url", None)
    return tomlkit.dumps(given)


def explain(error: ValidationError) -> str:
    """Describe one fault by its key. The value is left out, because it may be a secret."""
    # A shared setting fails again in each market that inherits it.
    fault = min(error.errors(), key=lambda fault: len(fault["loc"]))
    key = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key}{key and ': '}{message}{'' if message.endswith('?') else '.'}"


def _secrets_among(values: Mapping[str, str | None]) -> Secrets:
    return Secrets.model_validate(
        {name: values.get(f"METAGATE_{name.upper()}") or None for name in Secrets.model_fields}
    )


def _named_files(value: object) -> Iterator[Path]:
    """Every path among the settings, such as that of the extension."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel | list):
        for item in value if isinstance(value, list) else vars(value).values():
            yield from _named_files(item)


def _folder(config: Path | None) -> Path:
    return config.parent if config else Path.cwd()


def _if_there(path: Path) -> Path | None:
    if path.is_file():
        return path
    # Notepad adds the ending, and Explorer hides it.
    if (misnamed := path.with_name(f"{path.name}.txt")).is_file():
        raise InputError(f"{misnamed.absolute()} has .txt added. Rename it to {path.name}.")
    return None
