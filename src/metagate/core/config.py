"""Reads `config.toml` and the secrets beside it."""

import io
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import webencodings
from pydantic import BaseModel, ValidationError

from metagate.core.errors import InputError
from metagate.core.outputs import protect, protect_state
from metagate.core.overrides import Overrides, apply_overrides, as_options, dotted
from metagate.core.settings import Secrets, Settings

DEFAULT_CONFIG = Path("config.toml")
MAX_BYTES = 1_000_000

_QUOTED_PATH = re.compile(r'^[^#\n]*?\b(state_dir|path|extension|blackouts)"?\s*=\s*"([^"\n]*)"')
# What a line that TOML refuses may look like, and the remedy. A line may hold a secret, so no
# message repeats it.
_SLIPS = {
    r"[\u2018\u2019\u201c-\u201e«»]": 'Use straight quotes, like "this".',
    r"[\u00a0\u200b\u202f\u3000]": "The line holds an invisible character. Type it again.",
    r'".*\\': "Put a value with backslashes in single quotes, like 'C:\\trading'.",
    r"=\s*(?i:true|false|yes|no|on|off)\s*(#|$)": "Write true or false, in small letters.",
    r"=\s*-?\d+,\d": "Write numbers with a decimal point, like 0.01.",
    r"=\s*([^\W\d]|\d+[:.]\d+[.\s]|\d+:)": 'Put text in quotes, like symbol = "EURUSD".',
    r"=\s*(#|$)": "Give the setting a value, or delete the line.",
    r"^\s*\[markets\]": "Start each market with [[markets]], in double brackets.",
}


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
    given = _parse(found) if found else {}
    apply_overrides(given, overrides)
    settings = check_settings(given, found)
    protect(found or DEFAULT_CONFIG, _folder(found) / "secrets.env", *_named_files(settings))
    protect_state(settings.state_dir)
    return Config(settings, found, dotted(overrides))


def load_settings(path: Path | None = None, overrides: Overrides | None = None) -> Settings:
    return load_config(path, overrides).settings


def check_settings(given: dict[str, Any], path: Path | None) -> Settings:
    try:
        return Settings.model_validate(given, context={"folder": _folder(path)})
    except ValidationError as error:
        raise InputError(f"{path or 'Settings'}: {explain(error)}") from None


def load_secrets(config: Path | None = None) -> Secrets:
    from dotenv import dotenv_values

    path = _if_there(_folder(find_config(config)) / "secrets.env")
    stream = io.StringIO(_read_text(path) if path else "")
    return _secrets_among({**dotenv_values(stream=stream, interpolate=False), **os.environ})


def readable_secrets(config: Path | None) -> tuple[Secrets, str]:
    """If their file is spoilt, only those of the environment, and what is wrong with it."""
    try:
        return load_secrets(config), ""
    except InputError as error:
        return _secrets_among(os.environ), str(error)


def without_secrets(config: Path) -> str:
    """A right config's text. Its comments go too, as one may hold a secret that was set aside."""
    import tomlkit  # slow to import

    given = _parse(config)
    check_settings(given, config)  # a mistyped key could hide a secret
    given.get("alerts", {}).pop("urls", None)
    given.get("monitor", {}).pop("heartbeat_url", None)
    return tomlkit.dumps(given)


def explain(error: ValidationError) -> str:
    """One fault, by its key. Never the value, which may be a secret."""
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


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            if len(raw := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise InputError(f"{path} is over 1 MB, too large for settings. Check the path.")
        text: str = webencodings.decode(raw, "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. `metagate init` writes a config."
        ) from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    return text


def _parse(path: Path) -> dict[str, Any]:
    lines = re.split(r"\r\n?|\n", _read_text(path))
    for number, line in enumerate(lines, start=1):
        if mended := _mended_path(line):
            raise InputError(
                f"{path}, line {number}: in double quotes, TOML does not keep a single backslash. "
                f"Write {mended}"
            )
    try:
        return tomllib.loads("\n".join(lines))
    except RecursionError:
        raise InputError(f"{path} has brackets nested too deeply. Check the path.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[int(place[1]) - 1 if place else -1][:1000]
        remedy = next((fix for slip, fix in _SLIPS.items() if re.search(slip, line)), "Mend that.")
        if re.match("Cannot (declare|overwrite|redefine)", str(error)) and "markets]" not in line:
            remedy = "That setting or section is there twice. Keep one."
        raise InputError(f"{path} is not valid TOML: {error}. {remedy}") from None


def _mended_path(line: str) -> str | None:
    r"""For a path with single backslashes. TOML takes "C:\trading\new" for a tab and a newline."""
    found = _QUOTED_PATH.match(line[:1000])
    if not found or "\\" not in re.sub(r"\\\\|\\u[0-9a-fA-F]{4}", "", found[2]):
        return None
    key, value = found.groups()
    if "'" in value:
        return f'{key} = "' + value.replace("\\", "/") + '"'
    return f"{key} = '{value}'"
