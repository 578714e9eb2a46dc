"""What a training or a walk-forward found, as its report needs it."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, Field

from metagate.core.bars import Floats
from metagate.core.manifest import Outcome, Verdict
from metagate.core.registry import ModelRegistry
from metagate.core.rule import Rule
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester

FINDINGS = "findings.json"


class Curves(BaseModel, frozen=True):
    """Equity in price units, thinned. On training bars, so it shows stability and not profit."""

    times: list[int]  # bar times, in seconds
    candidates: list[list[float]]  # for `default`, the most trusted learners, each on its own
    best: int  # which of them ranks first
    mean: list[float]  # all of them trading together


class Findings(BaseModel, frozen=True):
    """What a report shows about a bundle's models. It is stored, for later backtests' reports."""

    importance: dict[str, float]  # by feature, largest first; the shares add up to 1
    kept: dict[str, float]  # for `buy` and `sell`, the share of training rows worth trading
    curves: Curves = Field(repr=False)

    @property
    def leading_feature(self) -> str:
        return next(iter(self.importance))

    @classmethod
    def read(cls, registry: ModelRegistry, bundle_id: str) -> Self:
        return cls.model_validate_json((registry.folder / bundle_id / FINDINGS).read_bytes())


@dataclass(frozen=True, eq=False)
class Evidence:
    settings: dict[str, Any]  # those that shaped the training, by dotted key
    verdict: Verdict  # with the timing effect and its interval
    tester: Tester  # holds the bars, costs and limits, and can trade other signals on them
    rule: Rule  # the gate of every fit is put on the levels of this one
    p_buy: Floats  # one for each bar, from models that had not seen it; NaN before the first
    p_gate: Floats
    result: Result  # of those signals
    windows: list[range]  # the bars behind each of those fits, oldest first
    outcomes: list[Outcome]  # the verdict that a training would have given with each of them
    findings: Findings  # in a walk-forward, of the last fit

    @property
    def recipe(self) -> str:
        return str(self.settings["training.recipe"])
