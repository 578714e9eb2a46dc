"""Errors that end in one message and no traceback."""

import difflib
from collections.abc import Iterable


class MetagateError(Exception):
    """Something went wrong that the message explains."""

    exit_status = 1


class InputError(MetagateError, ValueError):
    """What the user gave is wrong, so trying again cannot help. The message has the remedy."""

    exit_status = 2


def suggestion(given: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them if none is near."""
    names = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(given.lower(), names, n=1):
        return f"Did you mean {names[near[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}."
