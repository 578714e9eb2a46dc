"""One training: judge the recipe out of sample, and write its newest models as a bundle."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from threading import Thread

import numpy as np

from metagate.core.bars import Floats
from metagate.core.manifest import Manifest
from metagate.core.outputs import write_csv
from metagate.core.registry import MAIN, META, REPORT
from metagate.core.rule import abstains
from metagate.core.timeframes import to_datetime
from metagate.html.scripts import packed_plotly
from metagate.trainer.learning.cores import Progress
from metagate.trainer.learning.diagnostics import describe
from metagate.trainer.learning.export import export
from metagate.trainer.practice import practice_gate
from metagate.trainer.report import Subject, report
from metagate.trainer.validation.evidence import FINDINGS, Evidence
from metagate.trainer.validation.on_folds import TrainingInput, judge_on_folds

ABSTAINS = "This bundle abstains: no trade is expected to pay its costs, so its gate stays shut."
_LIBRARIES = ("metagate", "catboost", "numpy", "onnx", "onnxruntime")


@dataclass(frozen=True, eq=False)
class Trained:
    manifest: Manifest
    path: Path  # the bundle's folder
    current: bool  # whether it was made the one that trades
    evidence: Evidence
    misses: Floats  # of the meta-learners, for each bar; NaN where it had no label

    def write_misses(self, path: Path) -> None:
        labelled = np.isfinite(self.misses)
        times = self.evidence.tester.bars.time[labelled].astype("datetime64[s]")
        pairs = zip(times, self.misses[labelled].round(3).tolist(), strict=True)
        write_csv(path, ("time", "misses"), ({"time": time, "misses": n} for time, n in pairs))


def train(
    given: TrainingInput,
    *,
    promote: bool = True,
    experiment: bool = False,
    progress: Progress | None = None,
) -> Trained:
    """Train on the newest `given.longest` bars, and judge on all of them."""
    bars, market, registry, longest = given.bars, given.market, given.registry, given.longest
    Thread(target=packed_plotly).start()  # the report will need it, and another core can pack it
    judgement = judge_on_folds(given, ship=True, progress=progress)
    dataset, trained_with, folds, signals, judge, fit = judgement
    window = dataset.window(len(bars))
    findings = describe(dataset, window, fit)
    verdict = judgement.verdict(findings.leading_feature)
    fitted_until = to_datetime(bars.time[fit.fitted_on[-1]])
    basis = f"{verdict.basis} This bundle's models were fitted on bars up to {fitted_until:%F}."
    verdict = verdict.model_copy(update={"basis": basis})
    if abstains(fit.rule):
        verdict = verdict.model_copy(update={"reasons": [ABSTAINS, *verdict.reasons]})
    outcomes = [judge.outcome_at(fold.stop) for fold in folds]
    evidence = Evidence(
        trained_with,
        verdict,
        dataset.tester,
        dataset.rule,
        *signals,
        judge.result,
        folds,
        outcomes,
        findings,
    )

    created = datetime.now(UTC)
    manifest = Manifest(
        id=f"{created:%Y%m%d-%H%M%S-%f}"[:-3],
        created=created,
        symbol=market.symbol,
        timeframe=bars.timeframe,
        clock=bars.clock,
        first_bar=to_datetime(bars.time[-longest]),
        last_bar=to_datetime(bars.time[-1]),
        bars=longest,
        recipe=market.training.recipe,
        seed=market.training.seed,
        settings=trained_with,
        features=dataset.features.spec,
        hours=dataset.hours,
        rule=fit.rule,
        costs=given.costs,
        verdict=verdict,
        practice_gate=practice_gate(dataset, window, fit),
        familiar=dataset.familiar(window),
        libraries={name: version(name) for name in _LIBRARIES},
    )
    main, meta = export(fit.models, dataset.columns[:, window.start :])
    files = {
        MAIN: main,
        META: meta,
        FINDINGS: findings.model_dump_json().encode(),
        REPORT: report(Subject.of_training(evidence, manifest)).encode(),
    }
    manifest = registry.add(manifest, files, experiment=experiment)
    current = promote and registry.offer(manifest.id)
    dataset.fit_cache.save()
    misses = np.r_[np.full(window.start, np.nan), fit.misses()]
    return Trained(manifest, registry.folder / manifest.id, current, evidence, misses)
