"""The fault simulation over many seeds, or the story of one.

python -m benchmarks.faults              10,000 seeds
python -m benchmarks.faults --seed 17    replay one, event by event
"""

import argparse
import sys
from collections import Counter

from tests.faults.simulation import simulate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int)
    given = parser.parse_args()
    if given.seed is not None:
        world = simulate(given.seed)
        print(world.account, world.mt5.habits, sep="\n")
        for seconds, event in world.trace:
            print(f"{seconds:9.3f}  {event}")
        print(*world.mt5.books.deals.records, sep="\n")
        return bool(world.audit.violations)

    totals, retcodes = Counter(), set()
    for seed in range(given.first, given.first + given.seeds):
        world = simulate(seed)
        deaths = [e for _, e in world.trace if str(e).startswith(("crash", "power cut"))]
        totals.update(
            seeds=1,
            requests=len(world.mt5.sent),
            deals=len(world.mt5.books.deals.records),
            crashes=len(deaths),
            violations=bool(world.audit.violations),
        )
        retcodes.update(sent.retcode for sent in world.mt5.sent)
        if world.audit.violations:
            print(f"seed {seed}: {world.audit.violations[0]}", flush=True)
    print(*(f"{count:,} {what}" for what, count in totals.items()), sep=", ")
    print(f"{len(retcodes)} different replies")
    return bool(totals["violations"])


if __name__ == "__main__":
    sys.exit(main())
