"""Python's garbage collector, for the commands that import the large libraries."""

import gc


def sweep_rarely() -> None:
    """Sweeping the objects that those imports make would add a tenth to a short command."""
    gc.set_threshold(1_000_000)
