"""metagate's Python API. Each name is imported on first use, so the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from core.bars import Bars as Bars
    from core.errors import InputError as InputError
    from core.extension import feature as feature
    from core.extension import label as label
    from core.reading import read_bars as read_bars
    from metagate.experiments import train as train
    from metagate.experiments import walk_forward as walk_forward

_HOMES = {
    "feature": "core.extension",
    "label": "core.extension",
    "train": "metagate.experiments",
    "walk_forward": "metagate.experiments",
    "Bars": "core.bars",
    "InputError": "core.errors",
    "read_bars": "core.reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metagate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
