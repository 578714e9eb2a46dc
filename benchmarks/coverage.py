"""How often the 95% interval of each method of `effect` covers a known truth.

python -m benchmarks.coverage [runs] [first seed] [world ...]
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from metagate.trainer.causal.clusters import cluster_if_needed
from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.methods import solve
from metagate.trainer.causal.study import prepare

ROWS = 1000
BINARY = ("dml", "aipw", "s", "x", "r", "match")  # the average of t is that of aipw


def draws(rng, columns, memory=0.0):
    """Standard normal columns, each an AR(1) series."""
    shocks = rng.normal(size=(columns, ROWS + 100))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)[:, 100:]


def table(x, treatment, outcome):
    return pd.DataFrame(x.T).add_prefix("x").assign(d=treatment, y=outcome)


def randomised(rng):
    x, d = draws(rng, 5), rng.random(ROWS) < 0.3
    return table(x, d, 2 * d + x[0] + rng.standard_t(5, ROWS) * (1 + d))


def linear(rng):
    x = draws(rng, 5)
    d = rng.random(ROWS) < expit(0.8 * x[0] - 0.5 * x[1])
    return table(x, d, 2 * d + 2 * x[0] - x[1] + x[2] + rng.normal(size=ROWS))


def curved(rng):
    x = draws(rng, 5)
    d = rng.random(ROWS) < expit(np.sin(1.5 * x[0]) + 0.8 * (x[1] > 0.3) - 0.3)
    base = 2 * np.sin(1.5 * x[0]) + (x[1] > 0.3) + x[2] * x[3]
    return table(x, d, 2 * d + base + rng.normal(size=ROWS))


def varying(rng):
    x = draws(rng, 5)
    d = rng.random(ROWS) < expit(0.8 * x[0])
    return table(x, d, (2 + x[0] + x[1]) * d + x[0] + x[2] ** 2 + rng.normal(size=ROWS))


def amount(rng):
    x = draws(rng, 5)
    d = np.cos(x[0]) + 0.5 * x[1] ** 2 + x[2] + rng.normal(size=ROWS)
    noise = rng.normal(size=ROWS) * (0.5 + np.abs(x[2]))
    return table(x, d, 2 * d + np.abs(x[1]) + 2 * expit(2 * x[0]) + x[2] + noise)


def wide(rng):
    x = draws(rng, 100)
    strengths = 1 / np.arange(1, 101) ** 2
    d = strengths @ x + rng.normal(size=ROWS)
    return table(x, d, 2 * d + 2 * strengths @ x + rng.normal(size=ROWS))


def serial(rng):
    *x, push, noise = draws(rng, 5, memory=0.8)
    d = 0.5 * x[0] + push > 0
    return table(np.array(x), d, 2 * d + x[0] + np.tanh(x[1]) + noise)


def serial_amount(rng):
    *x, push, noise = draws(rng, 5, memory=0.8)
    d = x[0] + np.tanh(x[1]) + push
    return table(np.array(x), d, 2 * d + x[0] + np.tanh(x[1]) + noise)


def panel(rng):
    """Sixty firms over eight years. Each is treated or not throughout, and has its own level."""
    firm = np.tile(np.arange(60), 8)
    x = rng.normal(size=(2, len(firm)))
    d = (rng.random(60) < 0.5)[firm]
    y = 2 * d + x[0] + 2 * rng.normal(size=60)[firm] + rng.normal(size=len(firm))
    return table(x, d, y).assign(firm=firm)


def uneven_clusters(rng):
    """Forty groups of very different sizes, which share a confounder, treatment and noise."""
    sizes = rng.lognormal(0, 0.7, 40)
    group = rng.choice(40, 600, p=sizes / sizes.sum())
    shared, push, level = rng.normal(size=(3, 40))[:, group]
    x = np.array([shared, rng.normal(size=600)])
    d = rng.random(600) < expit(0.5 * x[0] + 0.5 * x[1] + push)
    y = 2 * d + x[0] + x[1] + level + rng.normal(size=600)
    return table(x, d, y).assign(place=[f"g{number}" for number in group])


#: The average effect is 2 in all of them.
WORLDS = {
    "randomised": (randomised, None, ("naive", *BINARY)),
    "linear": (linear, None, BINARY),
    "curved": (curved, None, BINARY),
    "varying": (varying, None, BINARY),
    "amount": (amount, None, ("dml", "r")),
    "wide": (wide, None, ("dml",)),
    "serial": (serial, "time", BINARY),
    "serial-amount": (serial_amount, "time", ("dml", "r")),
    "serial-undeclared": (serial_amount, None, ("dml",)),
    "panel": (panel, None, ("naive", *BINARY)),
    "uneven-clusters": (uneven_clusters, None, BINARY),
}


def trial(world, seed, methods):
    """For each method: whether it covered, by how much it missed, and its standard error."""
    make, folds, _ = WORLDS[world]
    rows = make(np.random.default_rng(seed))
    study = prepare(rows, "y", ["d"], [name for name in rows if name.startswith("x")])
    fits = CrossFit(cluster_if_needed(study, rows, adjusted=True), folds)
    found = [solve(fits, method).estimates[0] for method in methods]
    return [
        (one.interval()[0] < 2 < one.interval()[1], one.value - 2, one.std_error) for one in found
    ]


def main(runs=300, first=1000, *worlds):
    seeds = range(int(first), int(first) + int(runs))
    print("world              method  covered    bias  spread  mean error")
    for world in worlds or WORLDS:
        methods = WORLDS[world][2]
        results = np.array([trial(world, seed, methods) for seed in seeds]).transpose(1, 2, 0)
        for method, (covered, miss, error) in zip(methods, results, strict=True):
            figures = f"{miss.mean():7.3f} {miss.std():7.3f} {error.mean():11.3f}"
            print(f"{world:18} {method:6} {covered.mean():8.1%} {figures}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
