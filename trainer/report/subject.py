"""What a report is about, whichever command made it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from metagate.core.bars import Floats
from metagate.core.manifest import Manifest, Verdict
from metagate.core.registry import ModelRegistry
from metagate.core.rule import Rule
from metagate.core.timeframes import to_seconds
from metagate.trainer.backtest.assumed_costs import pricing_caveats
from metagate.trainer.backtest.bundle_test import BundleTest
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester
from metagate.trainer.report.windows import FittedWindow, Walk
from metagate.trainer.validation.evidence import Evidence, Findings


@dataclass(frozen=True, eq=False)
class Subject:
    kind: str  # such as "Training"
    symbol: str
    about: str  # which models
    verdict: Verdict
    tester: Tester
    rule: Rule
    signals: tuple[Floats, Floats]
    result: Result  # the same that the command prints
    findings: Findings | None
    caveats: list[str]
    settings: dict[str, Any]
    #: The times of the first and last bar that a tested bundle was trained on. It is None where
    #: the result is the verdict's own, whose bars are all out-of-sample.
    training_window: tuple[int, int] | None = None
    windows: list[FittedWindow] = field(default_factory=list)

    @classmethod
    def of_training(cls, evidence: Evidence, manifest: Manifest) -> Self:
        about = f"Bundle {manifest.id}, recipe {manifest.recipe}, seed {manifest.seed}"
        return cls._of_evidence("Training", manifest.symbol, about, evidence)

    @classmethod
    def of_walk_forward(cls, evidence: Evidence) -> Self:
        about, symbol = f"Recipe {evidence.recipe}", evidence.tester.bars.symbol
        return cls._of_evidence("Walk-forward", symbol, about, evidence)

    @classmethod
    def of_test(cls, kind: str, test: BundleTest, result: Result, registry: ModelRegistry) -> Self:
        manifest, findings = test.bundle.manifest, None
        with suppress(OSError, ValueError):  # No checksum guards them, and trading needs none.
            findings = Findings.read(registry, manifest.id)
        return cls(
            kind,
            manifest.symbol,
            f"Bundle {manifest.id}, recipe {manifest.recipe}",
            manifest.verdict,
            test.tester,
            manifest.rule,
            test.signals,
            result,
            findings,
            test.caveats(),
            manifest.settings,
            training_window=(to_seconds(manifest.first_bar), to_seconds(manifest.last_bar)),
        )

    @classmethod
    def _of_evidence(cls, kind: str, symbol: str, about: str, evidence: Evidence) -> Self:
        return cls(
            kind,
            symbol,
            about,
            evidence.verdict,
            evidence.tester,
            evidence.rule,
            (evidence.p_buy, evidence.p_gate),
            evidence.result,
            evidence.findings,
            pricing_caveats(evidence.tester.quotes),
            evidence.settings,
            windows=Walk.of(evidence).windows,
        )

    @property
    def market(self) -> str:
        return f"{self.symbol} {self.tester.bars.timeframe}".strip()

    @property
    def tested(self) -> range:
        """The bars that were traded."""
        return range(self.result.first, self.result.first + len(self.result.equity))

    @cached_property
    def in_sample(self) -> range:
        """The tested bars that the bundle was trained on. Any other bar is out-of-sample."""
        if not self.training_window:
            return self.tested[:0]
        first, last = self.training_window
        times = self.result.times
        return self.tested[times.searchsorted(first) : times.searchsorted(last, side="right")]
