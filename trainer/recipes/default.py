"""The default recipe: an ensemble weighted by evidence, distilled into a main and a meta model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.rule import Rule
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.forest import Columns, Forest, boost, quantised, sigmoid, varies
from metagate.trainer.recipes.base import Fit, Signals, share
from metagate.trainer.recipes.ensemble import Vote, learn
from metagate.trainer.recipes.gate import GATE_RULE, Outlook, choose_rule, gate_logits
from metagate.trainer.recipes.shapes import binned

FAMILIES = {
    "stretch": (8, 16, 27, 40, 60, 90, 140, 240),
    "momentum": (1, 2, 3, 5, 8, 14, 24, 36, 54, 80, 120, 180),
    "cross": (24, 48, 96, 192),
    "channel": (24, 60, 150),
    "unrest": (6, 16, 22, 30, 42, 96),
    "range": (1, 8, 24),
    "clock": (24, 168),
}
_CLIP = 2.0  # a few wild bars would otherwise drown a weak signal
_LOGITS_PER_DRIFT = 8.0  # about the odds of a gain, if the drift lasted 25 bars
_DISTILLED_ROWS = 4_096  # enough, since the ensemble's output is free of noise
_DISTILLED_FEATURES = 8
_RIVALS = 8


class Steps(NamedTuple):
    """One row for each chance to trade."""

    rows: Ints  # the bar at whose close the choice is made
    target: Floats  # what the learners learn, in units of its own noise
    moves: Floats  # until the next chance, in price units
    risk: Floats  # the size to expect of that move


class Default:
    families: Mapping[str, Sequence[int]] = FAMILIES
    rule: Rule = GATE_RULE
    horizon = 1

    def candidates(self, in_fold: bool) -> int:
        return 1

    def candidate(self, history: Dataset, window: range, random: np.random.Generator) -> Fit:
        steps, roles = label(history, window), history.features.roles
        columns, rows = history.columns[:, window.start : window.stop], steps.rows - window.start
        bins = np.fromiter(map(binned, columns, roles), (np.uint8, len(window)), len(roles))
        votes = self.learn(bins.take(rows, axis=1), roles, steps.target)
        drift = sum((vote.predict(bins) for vote in votes), np.zeros(len(window)))

        sample = np.sort(random.permutation(len(window))[:_DISTILLED_ROWS])
        inputs, examples = _trusted_features(votes, len(roles)), columns[:, sample]
        main = _distil(examples, inputs, _LOGITS_PER_DRIFT * drift[sample])
        meta = _distil(examples, inputs, gate_logits(drift)[sample])
        p_buy, p_gate = sigmoid(main.logits(columns)), sigmoid(meta.logits(columns))
        outlook = Outlook.of(steps.rows, drift[rows], steps.moves, steps.risk)
        rule = choose_rule(history, window, (p_buy, p_gate), outlook)

        def rivals() -> Iterator[Signals]:
            for vote in votes[:_RIVALS]:
                alone = vote.predict(bins)
                yield sigmoid(alone / vote.trust), sigmoid(gate_logits(alone))
            yield p_buy, p_gate

        def misses() -> Floats:
            counts = np.full(len(window), np.nan)
            counts[rows] = sum(vote.predict(bins)[rows] * steps.target < 0 for vote in votes)
            return counts

        opens = p_gate >= rule.enter_gate
        kept = {"buy": share(opens[p_buy > 0.5]), "sell": share(opens[p_buy <= 0.5])}
        return Fit([main], [meta], rule, kept, rivals, misses)

    def combine(self, history: Dataset, window: range, candidates: list[Fit]) -> Fit:
        return candidates[0]

    learn = staticmethod(learn)


def label(history: Dataset, window: range) -> Steps:
    fills, ends = history.steps(window)
    if history.label:
        rows, values = history.custom_labels(window)
        _, known, labelled = np.intersect1d(fills - 1, rows, True, return_indices=True)
        fills, ends, values = fills[known], ends[known], values[labelled]
    moves = history.bid[ends] - history.bid[fills]
    risk = history.risk(fills, moves)
    if not moves.any():
        return Steps(fills - 1, moves, moves, risk)
    risk *= _size(moves / risk)
    if history.label:
        # Neighbouring labels share all but one bar, so each is that much less evidence.
        return Steps(fills - 1, _tamed(values) / np.sqrt(history.label.horizon), moves, risk)
    return Steps(fills - 1, _tamed(moves / risk), moves, risk)


def _size(values: Floats) -> float:
    """Like the standard deviation, but less moved by outliers."""
    return float(np.sqrt(np.pi / 2) * np.abs(values).mean())


def _tamed(values: Floats) -> Floats:
    """Clipped, and of size 1."""
    reach = _CLIP * _size(values)
    clipped = values.clip(-reach, reach)
    tamed: Floats = clipped / (np.sqrt(np.mean(clipped**2)) or 1)
    return tamed


def _trusted_features(votes: Sequence[Vote], count: int) -> Ints:
    trust = np.zeros(count)
    for vote in votes:
        trust[list(vote.features)] += vote.trust
    ranked = np.argsort(-trust, kind="stable")[:_DISTILLED_FEATURES]
    return np.sort(ranked[trust[ranked] >= trust.max() / 100])


def _distil(examples: Columns, inputs: Ints, logits: Floats) -> Forest:
    if not varies(examples[inputs]) or not varies(logits.astype(np.float32)):
        return Forest.constant(float(logits.mean()))
    model = boost(
        quantised(examples[inputs], logits, borders=32),
        loss_function="RMSE",
        iterations=60,
        depth=4,
        learning_rate=0.3,
        bootstrap_type="No",
        random_strength=0,
    )
    return Forest.of(model, inputs)
