"""Keeps the size of the settings that are given in points, when a broker adds or drops a digit.

The daemon notes how many digits the symbol had when it first saw each value. A value that the user
has changed since is in today's points.
"""

import json
from pathlib import Path

from metagate.core.files import read_json_or_empty, write_atomically
from metagate.core.settings import Market

_FILE = "points.json"  # in the market's models folder


def note_digits(market: Market, folder: Path, digits: int) -> None:
    noted = read_json_or_empty(folder / _FILE)
    now = {
        key: noted[key] if noted.get(key, [None])[0] == value else [value, digits]
        for key, value in point_settings(market).items()
    }
    if now != noted:
        write_atomically(folder / _FILE, json.dumps(now).encode())


def in_points_of(market: Market, folder: Path, digits: int) -> Market:
    """The market, with its settings in the points of a symbol that has so many digits."""
    given = point_settings(market)
    for key, (value, digits_then) in read_json_or_empty(folder / _FILE).items():
        if given.get(key) == value and digits_then != digits:
            section, name = key.split(".")
            points = round(value * 10.0 ** (digits - digits_then), 9)
            changed = getattr(market, section).model_copy(update={name: points})
            market = market.model_copy(update={section: changed})
    return market


def point_settings(market: Market) -> dict[str, float]:
    """The settings in points that have a value, by dotted key."""
    return {
        f"{section}.{name}": value
        for section in ("costs", "risk")
        for name, value in getattr(market, section)
        if name.endswith("_points") and value
    }
