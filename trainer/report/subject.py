"""What a report is about, whichever command made it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from metagate.core.bars import Floats
from metagate.core.manifest import Manifest, Verdict
from metagate.core.registry import ModelRegistry
from metagate.core.rule import Rule
from metagate.core.timeframes import to_seconds
from metagate.trainer.backtest.bundle_test import BundleTest, pricing_caveats
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester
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
    traded: Result  # it may include bars that the models were trained on
    trained: tuple[int, int]  # the times of the first and last of such bars
    trained_name: str
    findings: Findings | None
    caveats: list[str]

    @classmethod
    def of_training(cls, evidence: Evidence, manifest: Manifest) -> Self:
        about = f"Bundle {manifest.id}, recipe {manifest.recipe}, seed {manifest.seed}"
        return cls._of_evidence("Training", manifest.symbol, about, evidence)

    @classmethod
    def of_walk_forward(cls, evidence: Evidence) -> Self:
        about = f"Recipe {evidence.recipe}"
        return cls._of_evidence("Walk-forward", evidence.tester.bars.symbol, about, evidence)

    @classmethod
    def of_trial(cls, kind: str, trial: BundleTest, traded: Result, store: ModelRegistry) -> Self:
        manifest, findings = trial.bundle.manifest, None
        with suppress(OSError, ValueError):  # no checksum guards them, and trading needs none
            findings = Findings.read(store, manifest.id)
        return cls(
            kind,
            manifest.symbol,
            f"Bundle {manifest.id}, recipe {manifest.recipe}",
            manifest.verdict,
            trial.tester,
            manifest.rule,
            trial.signals,
            traded,
            (to_seconds(manifest.first_bar), to_seconds(manifest.last_bar)),
            "training window",
            findings,
            trial.caveats(),
        )

    @classmethod
    def _of_evidence(cls, kind: str, symbol: str, about: str, evidence: Evidence) -> Self:
        bars, first = evidence.tester.bars, evidence.windows[0]
        return cls(
            kind,
            symbol,
            about,
            evidence.verdict,
            evidence.tester,
            evidence.rule,
            (evidence.p_buy, evidence.p_gate),
            evidence.result,
            (int(bars.time[first.start]), int(bars.time[evidence.result.first - 1])),
            f"first of {len(evidence.windows):,} training windows",
            evidence.findings,
            pricing_caveats(bars, evidence.rule),
        )

    def unseen(self) -> Result | None:
        """What was traded after the training window, or failing that before it."""
        traded, time = self.traded, self.tester.bars.time
        first, stop = traded.first, traded.first + len(traded.equity)
        after = max(int(time.searchsorted(self.trained[1], side="right")), first)
        before = min(int(time.searchsorted(self.trained[0])), stop)
        start, end = (after, stop) if after < stop else (first, before)
        if (start, end) == (first, stop):
            return traded
        inside = (traded.trades["entry_bar"] >= start) & (traded.trades["exit_bar"] < end)
        return self.tester.result(traded.trades[inside], start, end) if start < end else None
