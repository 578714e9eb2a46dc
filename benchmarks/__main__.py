"""Prints the speed table: `python -m benchmarks [PART ...]`. Run it on a quiet machine."""

import sys
from importlib import import_module

from benchmarks.measure import SkippedError

PARTS = ("training", "testing", "trading", "effect", "reading")


def main(parts):
    print("| what | metagate | peer, in the same run | target | met |\n|---|---|---|---|---|")
    for part in parts or PARTS:
        try:
            for *cells, met in import_module(f"benchmarks.{part}").rows():
                print("|", " | ".join([*cells, "yes" if met else "**no**"]), "|", flush=True)
        except (SkippedError, ModuleNotFoundError) as reason:
            print(f"| {part} | skipped: {reason} | | | |")


if __name__ == "__main__":
    main(sys.argv[1:])
