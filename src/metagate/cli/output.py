"""What a command prints: one JSON object, or plain text. Nothing in it is read as markup."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import typer


def emit(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    typer.echo(json.dumps(_plain(result), allow_nan=False) if as_json else text)


def remark(text: str) -> None:
    """Beside the result, so never on stdout."""
    typer.echo(text, err=True)


def table(rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. Importing rich for this would cost `status` a tenth of a second."""
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _plain(value: Any) -> Any:
    """JSON has no NaN, infinity, date or path."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case datetime():
            return value.isoformat()
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)
