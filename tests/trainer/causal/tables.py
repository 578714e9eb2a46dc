"""What the causal tests share."""

import numpy as np
import pandas as pd
from scipy.special import expit

from metagate.trainer.causal.methods import METHODS

ADJUSTING = [method for method in METHODS if method != "naive"]


def shop(rows=600, seed=0):
    """A coupon adds 2 + age to spending; age and town drive both."""
    rng = np.random.default_rng(seed)
    age, town = rng.normal(size=rows), rng.choice(["Oslo", "Rome", "Lima"], rows)
    coupon = rng.random(rows) < expit(age + (town == "Rome") - 0.3)
    spend = (2 + age) * coupon + 2 * age + 3 * (town == "Rome") + rng.normal(size=rows) / 2
    return pd.DataFrame({"age": age, "town": town, "coupon": coupon * 1, "spend": spend})
