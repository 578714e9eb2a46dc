"""Prints the speed table: `python -m benchmarks [PART ...]`. Run it on a quiet machine."""

import compileall
import os
import sys
from importlib import import_module
from pathlib import Path

import metagate
from benchmarks.measure import SkippedError

PARTS = ("training", "retraining", "scanning", "testing", "account", "replaying")
PARTS += ("trading", "monitoring", "effect", "reading")
_MET = {True: "yes", False: "**no**", None: ""}


def main(parts):
    os.environ["TQDM_DISABLE"] = "1"  # a progress bar would only slow backtesting.py
    compileall.compile_dir(Path(metagate.__file__).parent, quiet=1)  # as an install does
    print("| what | metagate | peer, in the same run | target | met |\n|---|---|---|---|---|")
    for part in parts or PARTS:
        try:
            for *cells, met in import_module(f"benchmarks.{part}").rows():
                print("|", " | ".join([*cells, _MET[met]]), "|", flush=True)
        except (SkippedError, ModuleNotFoundError) as reason:
            print(f"| {part} | skipped: {reason} | | | |")


if __name__ == "__main__":
    main(sys.argv[1:])
