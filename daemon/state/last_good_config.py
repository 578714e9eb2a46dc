"""The settings that the daemon last ran with, for when the user's file is wrong."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from os.path import normcase
from pathlib import Path
from typing import Any

from metagate.core.config import Config, check_settings, find_config, load_config
from metagate.core.errors import InputError
from metagate.core.files import write_atomically
from metagate.core.overrides import Overrides, dotted
from metagate.core.settings import Settings, TerminalSettings
from metagate.daemon.state.paths import StateFolder

_HEADER = "# Written by the daemon, for when your config is wrong. Editing this changes nothing.\n"
_SOURCE = "# It comes from "
_MOST_CHARACTERS = 1_000_000
_MARKET_KEYS = ("symbol", "timeframe", "name", "magic")


def keep_as_last_good(settings: Settings, source: Path | None = None) -> None:
    """`source` is the user's file. The sections that may hold secret URLs are left out."""
    import tomlkit  # slow to import, and `status` writes nothing

    given = settings.model_dump(
        mode="json",
        by_alias=True,
        exclude_none=True,
        exclude_unset=True,
        exclude={"state_dir", "monitor", "alerts"},
    )
    path = StateFolder(settings.state_dir).last_good_config
    try:
        write_atomically(path, (_HEADER + _source_line(source) + tomlkit.dumps(given)).encode())
    except OSError:  # an older copy would bring back settings that the user has replaced
        with suppress(OSError):
            path.unlink()


def as_last_run(config: Config) -> Config:
    """With the settings that the daemon last applied, if it could store them."""
    return replace(config, settings=last_applied(config.settings))


def with_last_run_markets(config: Config) -> Config:
    """Adds the markets that the daemon last ran and that the file no longer has.

    The journal knows them too, but it may be lost.
    """
    settings = config.settings
    names = {market.name for market in settings.markets}
    gone = [market for market in last_applied(settings).markets if market.name not in names]
    return replace(
        config, settings=settings.model_copy(update={"markets": settings.markets + gone})
    )


def last_applied(started_with: Settings) -> Settings:
    """The supervisor reads the config only once, so it learns of a reload from here."""
    with suppress(InputError):
        kept = {key: getattr(started_with, key) for key in ("monitor", "alerts")}
        return _last_good(started_with.state_dir).model_copy(update=kept)
    return started_with


def load_despite_faults(
    path: str | PathLike[str] | None, overrides: Overrides | None
) -> tuple[Config, str]:
    """The config, and what is wrong with it. A fault is raised if no daemon has run with it."""
    try:
        return load_config(path, overrides), ""
    except InputError as error:
        file = _config_path(path)
        if overrides and _loads(file):  # the mistake is on the command line
            raise
        given = _readable_lines(file)
        state_dir = next(_state_dirs(file, given, dotted(overrides)), None)
        if not state_dir:
            raise
        try:
            settings = _last_good(state_dir)
        except InputError:
            settings = _salvaged(given, file, state_dir)
        return Config(settings, file, dotted(overrides)), str(error)


def _last_good(state_dir: Path) -> Settings:
    return load_config(StateFolder(state_dir).last_good_config, {"state_dir": state_dir}).settings


def _config_path(path: str | PathLike[str] | None) -> Path:
    with suppress(InputError):
        if found := find_config(path):
            return found
    return Path("config.toml").absolute()


def _loads(file: Path) -> bool:
    with suppress(InputError):
        return bool(load_config(file if file.exists() else None))
    return False


def _state_dirs(file: Path, given: dict[str, Any], overrides: Overrides) -> Iterator[Path]:
    """The folders in which this config's daemon has run, likeliest first.

    The typo may be in `state_dir` itself, so the folders beside the config are looked at too.
    """
    if named := overrides.get("state_dir") or given.get("state_dir"):
        names = [str(named)]
    else:
        lines = re.findall(r"(?im)^[ \t]*(?:stat|\w*dir)[\w -]*[=:](.*)$", _uncommented(file))
        names = [*(line.strip(" \t\r\"'“”") for line in lines), "state"]
    for name in filter(None, names):
        with suppress(OSError, RuntimeError, ValueError):
            folder = StateFolder(file.parent / Path(name).expanduser())
            has_run = folder.journal.exists() or folder.last_good_config.exists()
            # A mistyped --config must never steer the daemon of another file.
            may_be_its = file.exists() and (
                name != "state" or name == named or not _stored_source(folder)
            )
            if has_run and (may_be_its or _stored_source(folder) == _source_line(file)):
                yield folder.root
    if len(own := folders_run_from(file)) == 1:
        yield from own


def folders_run_from(file: Path) -> list[Path]:
    """The state folders beside a config in which a daemon last ran with it."""
    beside, source = map(StateFolder, file.parent.glob("*")), _source_line(file)
    return [folder.root for folder in beside if _stored_source(folder) == source]


def _source_line(source: Path | None) -> str:
    return f"{_SOURCE}{json.dumps(normcase(source.resolve()))}\n" if source else ""


def _stored_source(folder: StateFolder) -> str:
    with suppress(OSError, UnicodeError), folder.last_good_config.open(encoding="utf-8") as file:
        return next((line for line in file if line.startswith(_SOURCE)), "")
    return ""


def _uncommented(file: Path) -> str:
    import webencodings

    with suppress(OSError), file.open("rb") as opened:
        text = webencodings.decode(opened.read(_MOST_CHARACTERS), "utf-8")[0]
        return "\n".join(re.sub(r"(^|\s)#.*", "", line[:1000]) for line in text.splitlines())
    return ""


def _readable_lines(file: Path) -> dict[str, Any]:
    """Each line that is valid TOML by itself, under the section in which it stands."""
    given: dict[str, Any] = {"markets": [], "terminal": {}}
    section = given
    for line in _uncommented(file).splitlines():
        if header := re.match(r"\s*\[+\s*([\w.]*)", line):
            section = given["terminal"] if header[1] == "terminal" else {}
            if header[1] in ("markets", "market"):
                given["markets"].append(section)
            continue
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            for key, value in tomllib.loads(line).items():
                if key == "terminal" and isinstance(value, dict):
                    given["terminal"] |= value
                elif key not in ("markets", "terminal"):
                    section[key] = value
    return given


def _salvaged(given: dict[str, Any], file: Path, state_dir: Path) -> Settings:
    """Enough to reach the terminal and to know our positions: each part that passes its check."""
    good: dict[str, Any] = {"state_dir": state_dir, "markets": [], "terminal": {}}

    def keep_if_valid(part: dict[str, Any]) -> None:
        with suppress(InputError):
            check_settings(good | part, file)
            good.update(part)

    for market in given["markets"]:
        named = {key: market[key] for key in _MARKET_KEYS if key in market}
        keep_if_valid({"markets": [*good["markets"], named]})
    for key in given["terminal"].keys() & TerminalSettings.model_fields:
        keep_if_valid({"terminal": good["terminal"] | {key: given["terminal"][key]}})
    return check_settings(good, file)
