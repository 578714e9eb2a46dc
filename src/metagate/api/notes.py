"""What the user should know beside a result."""

import sys


def note(text: str) -> None:
    """On stderr, so that it never mixes with a result on stdout."""
    print(text, file=sys.stderr)
