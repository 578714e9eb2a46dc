"""How a result shows itself at a prompt or in a notebook."""

from textwrap import shorten
from typing import Any

_WIDEST, _MOST_SENTENCES = 160, 6


class Summarised:
    """Its `repr` is a few lines from `summary()`. A dataclass needs `repr=False` to keep that."""

    def summary(self) -> dict[str, Any]:
        """What its command prints with `--json`. By default, that is its fields."""
        return dict(vars(self))

    def __repr__(self) -> str:
        shown = {key: _lines(value) for key, value in self.summary().items()}
        width = max((len(key) for key, lines in shown.items() if lines), default=0)
        rows = (
            f"  {'' if number else key:{width}}  {line}"
            for key, lines in shown.items()
            for number, line in enumerate(lines)
        )
        return "\n".join([type(self).__name__, *rows])


def _lines(value: Any) -> list[str]:
    """Tables are left to `summary()`, and a list of them is only counted."""
    if value is None or isinstance(value, dict):
        return []
    if not isinstance(value, list):
        return [f"{value:.6g}" if isinstance(value, float) else str(value)]
    if not all(isinstance(item, str) for item in value):
        return [f"{len(value):,}"]
    more = [f"and {len(value) - _MOST_SENTENCES:,} more"] * (len(value) > _MOST_SENTENCES)
    return [shorten(item, _WIDEST, placeholder="...") for item in value[:_MOST_SENTENCES]] + more
