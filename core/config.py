"""Reads `config.toml`, `--set` overrides and secrets."""

import io
import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import webencodings
from pydantic import ValidationError

from core.errors import InputError
from core.settings import OVERRIDABLE, Secrets, Settings

DEFAULT_CONFIG = Path("config.toml")


def find_config(path: Path | None) -> Path | None:
    """The config that the user named, or else the one in this folder, if there is one."""
    path = path or (DEFAULT_CONFIG if DEFAULT_CONFIG.is_file() else None)
    return path and path.absolute()


def load_settings(path: Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    path = find_config(path)
    given = _parse(path) if path else {}
    for override in overrides:
        _override(given, override)
    try:
        return Settings.model_validate(given, context={"folder": _folder(path)})
    except ValidationError as error:
        raise InputError(f"{path or 'Settings'}: {explain(error)}") from None


def load_secrets(config: Path | None = None) -> Secrets:
    from dotenv import dotenv_values

    path = _folder(find_config(config)) / "secrets.env"
    stream = io.StringIO(_read_text(path) if path.is_file() else "")
    values = {**dotenv_values(stream=stream, interpolate=False), **os.environ}
    return Secrets.model_validate(
        {name: values.get(f"METAGATE_{name.upper()}") or None for name in Secrets.model_fields}
    )


def explain(error: ValidationError) -> str:
    """One fault, by its key. Never the value, which may be a secret."""
    # A shared setting fails again in each market that inherits it.
    fault = min(error.errors(), key=lambda fault: len(fault["loc"]))
    key = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key}{key and ': '}{message}{'' if message.endswith('?') else '.'}"


def _folder(config: Path | None) -> Path:
    return config.parent if config else Path.cwd()


def _read_text(path: Path) -> str:
    try:
        text: str = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. `metagate init` writes a config."
        ) from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    return text


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _override(given: dict[str, Any], override: str) -> None:
    """Apply `section.key=value`. It beats a market's own value too."""
    dotted, equals, text = override.partition("=")
    if not equals:
        raise InputError("--set takes KEY=VALUE, such as --set rule.stop_multiple=8.")
    keys = dotted.strip().split(".")
    value: Any = text
    with suppress(tomllib.TOMLDecodeError):  # a bare word is text
        value = tomllib.loads(f"value = {text}")["value"]
    try:
        markets = given.get("markets", []) if keys[0] in OVERRIDABLE else []
        for table in (given, *markets):
            for key in keys[:-1]:
                table = table[int(key)] if isinstance(table, list) else table.setdefault(key, {})
            table[keys[-1]] = value
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(
            f"--set cannot reach {dotted!r}. Write it like rule.stop_multiple or markets.0.volume."
        ) from None
