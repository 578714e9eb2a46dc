"""Reads the text of a config file, and explains the mistakes that people make in typing one."""

import re
import tomllib
from pathlib import Path
from typing import Any

import webencodings

from metagate.core.errors import InputError

_MAX_BYTES = 1_000_000

_QUOTED_PATH = re.compile(r'^[^#\n]*?\b(state_dir|path|extension|blackouts)"?\s*=\s*"([^"\n]*)"')
# What a line that TOML refuses may look like, and the remedy. A line may hold a secret, so no
# message repeats it.
_REMEDIES = {
    r"[\u2018\u2019\u201c-\u201e«»]": 'Use straight quotes, like "this".',
    r"[\u00a0\u200b\u202f\u3000]": "The line holds an invisible character. Type it again.",
    r'".*\\': "Put a value with backslashes in single quotes, like 'C:\\trading'.",
    r"=\s*(?i:true|false|yes|no|on|off)\s*(#|$)": "Write true or false, in small letters.",
    r"=\s*-?\d+,\d": "Write numbers with a decimal point, like 0.01.",
    r"=\s*([^\W\d]|\d+[:.]\d+[.\s]|\d+:)": 'Put text in quotes, like symbol = "EURUSD".',
    r"=\s*(#|$)": "Give the setting a value, or delete the line.",
    r"^\s*\[markets\]": "Start each market with [[markets]], in double brackets.",
}


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            if len(raw := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
                raise InputError(f"{path} is over 1 MB, too large for settings. Check the path.")
        text: str = webencodings.decode(raw, "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. `metagate init` writes a config."
        ) from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    return text


def read_toml(path: Path) -> dict[str, Any]:
    lines = re.split(r"\r\n?|\n", read_text(path))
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
        remedies = (fix for mistake, fix in _REMEDIES.items() if re.search(mistake, line))
        remedy = next(remedies, "Mend that.")
        if re.match("Cannot (declare|overwrite|redefine)", str(error)) and "markets]" not in line:
            remedy = "That setting or section is there twice. Keep one."
        raise InputError(f"{path} is not valid TOML: {error}. {remedy}") from None


def _mended_path(line: str) -> str | None:
    r"""The corrected line, if it has a path with single backslashes in double quotes.

    TOML would find a tab and a newline in "C:\trading\new".
    """
    found = _QUOTED_PATH.match(line[:1000])
    if not found or "\\" not in re.sub(r"\\\\|\\u[0-9a-fA-F]{4}", "", found[2]):
        return None
    key, value = found.groups()
    if "'" in value:
        return f'{key} = "' + value.replace("\\", "/") + '"'
    return f"{key} = '{value}'"
