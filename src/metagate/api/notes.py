"""What the user should know beside a result."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def note(text: str) -> None:
    """On stderr, so that it never mixes with a result on stdout."""
    if (notes := _collected.get()) is None:
        print(text, file=sys.stderr)
    else:
        notes.append(text)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Keeps the notes off stderr, for a caller that must say which of many markets they concern."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
