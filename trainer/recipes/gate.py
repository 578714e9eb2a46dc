"""How strong a signal must be for the default recipe to enter, to turn and to stay.

Rules are compared on the drift that the ensemble expects, not on the moves that happened. That
comparison has no noise in it, so trying many rules cannot find a lucky one.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from metagate.core.bars import Floats, Ints
from metagate.core.rule import BUY, Rule
from metagate.core.timeframes import DAY
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.forest import sigmoid
from metagate.trainer.recipes.base import Signals, padded

#: Each fit replaces the three levels with its own.
GATE_RULE = Rule(enter_gate=0.5, turn_gate=0.35, stay_gate=0.2, max_age_bars=240, reverse=True)

_OPEN_SHARES = (0.75, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05)
#: The strengths at which to turn and to stay, as shares of that at which to enter.
_EXITS = ((0.7, 0.7), (0.5, 0.5), (0.3, 0.3), (0.15, 0.15), (0, 0), (0.4, 0), (1, 0))
_LONGEST_WAIT_BARS = 100  # for an open gate, so that a demo account has something to show
_PLAIN_EDGE = 4.5  # a t statistic. Such an edge is worth a longer wait,
_PLAIN_EDGE_SHARE = 0.15  # for a gate that is open this often
_WEAKEST_LOGIT = -2.0


class Outlook(NamedTuple):
    """What the ensemble expects of each chance to trade."""

    rows: Ints  # the bar at whose close the choice is made
    gains: Floats  # of a long position, in price units
    variances: Floats
    evidence: float  # roughly the t statistic of its edge, before costs

    @classmethod
    def of(cls, rows: Ints, drift: Floats, moves: Floats, risk: Floats) -> Self:
        """`drift` was learnt from clipped moves. It counts as far as whole ones bear it out."""
        power = float(drift @ drift)
        borne_out = np.clip(drift @ (moves / risk) / power, 0, 1) if power else 0
        return cls(rows, borne_out * drift * risk, risk**2, math.sqrt(power))


def gate_logits(drift: Floats) -> Floats:
    """Even odds for a drift of the usual size."""
    return _WEAKEST_LOGIT * (1 - np.abs(drift) / (np.sqrt(np.mean(drift**2)) or 1))


def choose_rule(history: Dataset, window: range, signals: Signals, outlook: Outlook) -> Rule:
    """The rule with the best expected Sharpe ratio after costs, even if that is below zero."""
    p_buy, p_gate = padded(window, signals)
    gains, variances = np.zeros((2, window.stop + 1))
    gains[outlook.rows + 2], variances[outlook.rows + 2] = outlook.gains, outlook.variances
    gains, variances = gains.cumsum(), variances.cumsum()  # of the steps before each bar
    costs, time = history.tester.costs, history.bars.time

    def expected_sharpe(rule: Rule) -> float:
        trades = history.tester.run(rule, p_buy, p_gate, window.start + 1, window.stop).trades
        side, entry, exit_ = trades["side"], trades["entry_bar"], trades["exit_bar"]
        swaps = np.where(side == BUY, costs.swap_long, costs.swap_short)
        net = side * (gains[exit_] - gains[entry]) - history.round_trip_costs(entry)
        net += swaps * (time[exit_] - time[entry]) / DAY
        variance = (variances[exit_] - variances[entry]).sum()
        return float(net.sum() / math.sqrt(variance)) if variance > 0 else -math.inf

    rules = (
        history.rule._replace(
            enter_gate=enter, turn_gate=_weaker(enter, turn), stay_gate=_weaker(enter, stay)
        )
        for enter in _entry_levels(p_gate[outlook.rows], outlook.evidence)
        for turn, stay in _EXITS
    )
    return max(rules, key=expected_sharpe)


def _entry_levels(p_gate: Floats, evidence: float) -> Iterator[float]:
    if not len(p_gate):
        yield 0.0
        return
    # Just under the quantile, so that float32 rounding cannot shut the gate on a tie.
    levels = np.quantile(p_gate, 1 - np.array(_OPEN_SHARES), method="lower") - 1e-5
    for share, level in zip(_OPEN_SHARES, levels.tolist(), strict=True):
        wait = np.diff(np.flatnonzero(p_gate >= level), prepend=0, append=len(p_gate)).max()
        worth_waiting = evidence >= _PLAIN_EDGE and share >= _PLAIN_EDGE_SHARE
        if share == _OPEN_SHARES[0] or wait <= _LONGEST_WAIT_BARS or worth_waiting:
            yield max(level, 0.0)


def _weaker(level: float, share: float) -> float:
    """The gate's level for a drift `share` times as strong."""
    if not share:
        return 0.0
    return min(float(sigmoid(_WEAKEST_LOGIT + share * (logit(level) - _WEAKEST_LOGIT))), level)
