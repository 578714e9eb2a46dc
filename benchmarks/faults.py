"""The fault simulation over many seeds, or the story of one.

python -m benchmarks.faults              10,000 seeds
python -m benchmarks.faults --seed 17    replay one, event by event
"""

import argparse
import sys
from collections import Counter
from multiprocessing import Pool

from tests.faults.simulation import simulate


def _summary(seed: int) -> tuple[int, dict[str, int], set[int | None], str]:
    try:
        world = simulate(seed)
    except Exception as error:
        return seed, {"seeds": 1, "violations": 1}, set(), f"raised {error!r}"
    events = [event for _, event in world.trace if isinstance(event, str)]
    counts = {
        "seeds": 1,
        "requests": len(world.mt5.sent),
        "deals": len(world.mt5.books.deals.records),
        "crashes": sum(event.startswith(("crash", "power cut")) for event in events),
        "flattens": sum(event.startswith("metagate flatten") for event in events),
        "violations": bool(world.audit.violations),
    }
    replies = {sent.retcode for sent in world.mt5.sent}
    return seed, counts, replies, next(iter(world.audit.violations), "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--jobs", type=int, help="processes; one for each core unless given")
    given = parser.parse_args()
    if given.seed is not None:
        world = simulate(given.seed)
        print(world.account, world.mt5.habits, world.config_text(), sep="\n")
        for seconds, event in world.trace:
            print(f"{seconds:9.3f}  {event}")
        print(*world.mt5.books.deals.records, sep="\n")
        return bool(world.audit.violations)

    totals, retcodes = Counter(), set()
    with Pool(given.jobs) as pool:
        seeds = range(given.first, given.first + given.seeds)
        for seed, counts, replies, violation in pool.imap(_summary, seeds, chunksize=10):
            totals.update(counts)
            retcodes |= replies
            if violation:
                print(f"seed {seed}: {violation}", flush=True)
    print(*(f"{count:,} {what}" for what, count in totals.items()), sep=", ")
    print(f"{len(retcodes)} different replies")
    return bool(totals["violations"])


if __name__ == "__main__":
    sys.exit(main())
