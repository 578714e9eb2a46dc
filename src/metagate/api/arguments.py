"""Turns the Python API's arguments into settings."""

import json
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from metagate.core.config import load_settings
from metagate.core.settings import Settings

File = str | PathLike[str]


def settings_from(
    config: File | None, given: Mapping[str, Any] | list[str] | None, training: Mapping[str, Any]
) -> Settings:
    overrides = given if isinstance(given, list) else list(_assignments(given or {}))
    return load_settings(
        Path(config) if config else None, [*overrides, *_assignments(training, "training.")]
    )


def _assignments(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """As `--set` takes them. JSON spells numbers, text and lists as TOML does."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _assignments(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}={json.dumps(value, default=_plain, ensure_ascii=False)}"


def _plain(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
