"""Settings that override the config for one command or call, by dotted key."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike, fspath
from typing import Any

from metagate.core.errors import InputError

#: Such as `{"rule.stop_multiple": 8}`, or the same as `{"rule": {"stop_multiple": 8}}`.
Overrides = Mapping[str, Any]


def parse_overrides(assignments: Iterable[str] | None) -> dict[str, Any]:
    """Read the values of `--set KEY=VALUE`."""
    overrides = []
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError("--set takes KEY=VALUE, such as --set rule.stop_multiple=8.")
        overrides.append({key.strip(): _parse_value(text)})
    return combined(*overrides)


def parse_variations(assignments: Iterable[str] | None) -> dict[str, list[Any]]:
    """Read the values of `--vary KEY=A,B`. A value that is itself a list goes in brackets."""
    variations: dict[str, list[Any]] = {}
    for assignment in assignments or ():
        key, _, text = assignment.partition("=")
        if not text.strip():
            raise InputError("--vary takes KEY=A,B, such as --vary rule.stop_multiple=8,16.")
        values = _parse_value(f"[{text}]")
        if not isinstance(values, list) or "\\" in text:
            values = [_parse_value(part.strip()) for part in text.split(",")]
        variations.setdefault(key.strip(), []).extend(values)
    return variations


def combined(*several: Overrides | None) -> dict[str, Any]:
    """All of them, by dotted key. Two values for one key are refused, since one would be lost."""
    overrides: dict[str, Any] = {}
    for each in several:
        for key, value in dotted(each).items():
            if key in overrides and overrides[key] != value:
                raise InputError(f"The setting {key} is given twice, with two values. Keep one.")
            overrides[key] = value
    return overrides


def as_options(overrides: Overrides) -> list[str]:
    """The options that give another metagate process the same overrides."""
    return [f"--set={key}={_spell_value(value)}" for key, value in dotted(overrides).items()]


def dotted(overrides: Overrides | None, prefix: str = "") -> dict[str, Any]:
    """One plain value for each dotted key. None overrides nothing."""
    flat: dict[str, Any] = {}
    for key, value in (overrides or {}).items():
        # The table of features is one setting, so it is replaced whole. Other tables are sections.
        if isinstance(value, Mapping) and not f"{prefix}{key}".endswith(".features"):
            flat |= dotted(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = _plain(value)
    return flat


def apply_overrides(given: dict[str, Any], overrides: Overrides | None) -> None:
    """Change a parsed config in place. An override beats a market's own value too."""
    from metagate.core.settings import OVERRIDABLE  # slow to import, and `--help` needs none

    for name, value in dotted(overrides).items():
        *sections, key = name.split(".")
        try:
            markets = given.get("markets", []) if name.split(".")[0] in OVERRIDABLE else []
            for table in (given, *markets):
                for part in sections:
                    table = (
                        table[int(part)] if isinstance(table, list) else table.setdefault(part, {})
                    )
                table[key] = value
        except (AttributeError, IndexError, TypeError, ValueError):
            raise InputError(
                f"--set cannot reach {name!r}. Write it like rule.stop_multiple or "
                "markets.0.volume."
            ) from None


def refuse_secrets(overrides: Overrides | None) -> None:
    """For overrides that are about to be written to a file."""
    if any("url" in key for key in dotted(overrides)):
        raise InputError(
            "--set would write that secret URL to a file. Put it in secrets.env, as "
            "METAGATE_ALERT_URLS or METAGATE_HEARTBEAT_URL."
        )


def _parse_value(text: str) -> Any:
    import tomllib  # every command imports this module, and few are given --set

    value: Any = text
    with suppress(tomllib.TOMLDecodeError, RecursionError):  # a bare word is text
        value = tomllib.loads(f"value = {text}")["value"]
    is_windows_path = "\\" in text and isinstance(value, str)
    return text.strip("\"'") if is_windows_path else value


def _spell_value(value: Any) -> str:
    if isinstance(value, str) and _parse_value(value) == value:
        return value
    if isinstance(value, str):
        return f"'''{value}'''"
    return as_toml(value)


def as_toml(value: Any) -> str:
    import tomlkit

    holder = tomlkit.array()  # inside an array, a table is written on one line
    holder.append(value)
    return holder.as_string()[1:-1]


def _plain(value: Any) -> Any:
    """What TOML can hold, in place of a path, a range or one of numpy's types."""
    match value:
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple() | range():
            return [_plain(item) for item in value]
        case PathLike():
            return fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
