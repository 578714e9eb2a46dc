"""How strong a drift must be for the default recipe to enter and to stay, or whether it abstains.

Rules are compared on the drift that is expected, not on the moves that happened. That comparison
has no noise in it, so trying many rules cannot find a lucky one.
"""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.rule import BUY, Rule
from metagate.core.timeframes import DAY
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.models import Signals, score
from metagate.trainer.recipes.base import padded

#: Each fit replaces the levels with its own.
GATE_RULE = Rule(enter_gate=0.5, turn_gate=0.35, stay_gate=0.2, max_age_bars=240, reverse=True)


class Entry(NamedTuple):
    """Strengths are in units of the drift's usual size."""

    margin: float  # the strength needed beyond that which pays the costs
    payback_bars: float  # in which the drift at entry must earn them


class Exit(NamedTuple):
    stay: float  # a position is closed below this strength,
    turn: float  # and from this strength up on the other side


class Choices(NamedTuple):
    entries: list[Entry]
    exits: list[Exit]
    first_exits: list[Exit]  # the search starts from each of them


ENSEMBLE_CHOICES = Choices(
    entries=[
        *(Entry(0, bars) for bars in (1, 1.2, 1.4, 1.6, 1.8, 2.2, 3, 6, 15)),
        *(Entry(margin, bars) for margin in (0.2, 0.4, 0.6, 0.8, 1.1) for bars in (3, 8, 20)),
    ],
    exits=[
        *(Exit(0, turn) for turn in (0.25, 0, 0.5)),
        *(Exit(s, s) for s in (0.08, 0.15, 0.3, 0.5)),
    ],
    first_exits=[Exit(0, 0.25), Exit(0.15, 0.15)],  # one holds through a lull, and one leaves
)
# A ridge's weakest forecasts are mostly the error of its many weights, so they close no position.
RIDGE_CHOICES = Choices(
    entries=[Entry(0, bars) for bars in (0.8, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.8, 2.2, 3, 6, 15)],
    exits=[Exit(0, 0.35)],
    first_exits=[Exit(0, 0.35)],
)
_LEAST_SHARPE = 0.001  # for one step; under 0.1 a year on H1, which is not worth any risk
# A half would rank rules by their Sharpe ratio. A little less prefers the one that earns more.
_RISK_EXPONENT = 0.42


class Outlook(NamedTuple):
    """What is expected of each chance to trade, in price units."""

    fills: Ints  # the bar in which its order fills
    gains: Floats  # of a long position, until the next chance
    variances: Floats
    promises: Floats  # the drift that the gate sees, which may include that of later steps
    usual_drift_atrs: float  # what a strength of 1 is worth


def choose_rule(
    dataset: Dataset, window: range, signals: Signals, outlook: Outlook, choices: Choices
) -> Rule:
    """The rule that is expected to earn the most for its risk, or one that holds nothing."""
    tester, time = dataset.tester, dataset.bars.time
    costs, (p_buy, p_gate) = tester.costs, padded(window, signals)
    steps = np.zeros((3, len(window) + 1))
    steps[:, outlook.fills - window.start + 1] = outlook.gains, outlook.variances, outlook.promises
    gains, variances = steps[:2].cumsum(axis=1)  # of the steps before each bar of the window
    charges, waits = dataset.charges, tester.thin_times.orders_wait
    if waits and len(outlook.fills):
        charges = float(np.median(dataset.round_trip_costs(outlook.fills)))

    def rule_for(entry: Entry, exit_: Exit) -> Rule:
        return dataset.rule._replace(
            enter_gate=score(exit_.stay + entry.margin),
            turn_gate=score(exit_.turn),
            stay_gate=score(exit_.stay),
            cost_weight=1 / (entry.payback_bars * outlook.usual_drift_atrs),
            charges=charges,
            ignores_spread=waits,
        )

    @cache
    def merit(entry: Entry, exit_: Exit, /) -> float:
        rule = rule_for(entry, exit_)
        trades = tester.trades(rule, p_buy, p_gate, window.start + 1, window.stop)
        side, opened, closed = trades["side"], trades["entry_bar"], trades["exit_bar"]
        swaps = np.where(side == BUY, costs.swap_long, costs.swap_short)
        net = swaps @ (time[closed] - time[opened]) / DAY - dataset.round_trip_costs(opened).sum()
        opened, closed = opened - window.start, closed - window.start
        gross, promised = side @ (gains[closed] - gains[opened]), side @ steps[2, opened + 1]
        if gross < (entry.payback_bars - 1e-9) * promised:
            return 0.0  # drifts do not last that long, so the weakest entries would not pay
        net += gross
        variance = (variances[closed] - variances[opened]).sum()
        worthwhile = net > _LEAST_SHARPE * math.sqrt(variance * len(outlook.fills)) > 0
        return float(net / variance**_RISK_EXPONENT) if worthwhile else 0.0

    def best_from(exit_: Exit) -> tuple[Entry, Exit]:
        """Trying every pair would be slow, so the entry and the exit are improved in turn."""
        for _ in range(2):
            entry = max(choices.entries, key=lambda own: merit(own, exit_))
            exit_ = max(choices.exits, key=partial(merit, entry))
        return entry, exit_

    abstain = dataset.rule._replace(enter_gate=1.0, turn_gate=1.0, stay_gate=1.0)
    if outlook.usual_drift_atrs < _LEAST_SHARPE:
        return abstain
    entry, exit_ = max(map(best_from, choices.first_exits), key=lambda pair: merit(*pair))
    return rule_for(entry, exit_) if merit(entry, exit_) else abstain
