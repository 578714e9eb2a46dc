"""One training: judge the recipe out of sample, fit it up to the last bar, and write the bundle."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np

from metagate.core.bars import Bars, Floats
from metagate.core.costs import Costs
from metagate.core.manifest import Manifest
from metagate.core.outputs import check_outputs
from metagate.core.registry import MAIN, META, REPORT, ModelRegistry, variant
from metagate.core.rule import abstains
from metagate.core.settings import Market
from metagate.core.timeframes import to_datetime
from metagate.trainer.learning.cores import Progress
from metagate.trainer.learning.diagnostics import describe
from metagate.trainer.learning.export import export
from metagate.trainer.learning.fitting import out_of_sample_signals, prepare
from metagate.trainer.practice import practice_gate
from metagate.trainer.recipes import recipe_for
from metagate.trainer.recipes.base import Job, Purpose
from metagate.trainer.report import Subject, report
from metagate.trainer.validation.evidence import FINDINGS, Evidence
from metagate.trainer.validation.verdict import Judge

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
        check_outputs(path)
        labelled = np.isfinite(self.misses)
        times = self.evidence.tester.bars.time[labelled].astype("datetime64[s]")
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(("time", "misses"))
            writer.writerows(zip(times, self.misses[labelled].round(3).tolist(), strict=True))


def train(
    bars: Bars,
    market: Market,
    store: ModelRegistry,
    costs: Costs,
    *,
    longest: int | None = None,
    markets: int = 1,
    promote: bool = True,
    experiment: bool = False,
    read_with: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> Trained:
    """Train on the newest `longest` bars, and judge on all of them.

    `markets` counts those that share one chance of a false `proven`. `read_with` holds the
    settings that shaped the bars, by dotted key.
    """
    settings = market.training
    recipe = recipe_for(settings)
    longest = min(longest or len(bars), len(bars))
    dataset = prepare(bars, market, recipe, costs, longest, longest)
    trained_with = market.trained_with() | {"training.extension": dataset.features.spec.extension}
    trained_with |= read_with or {}
    variants = len({run.variant for run in store.index().trainings} | {variant(trained_with)})

    window, folds = dataset.window(len(bars)), recipe.folds(dataset)
    jobs = [*(Job(fold, Purpose.FOLD) for fold in folds), Job(window, Purpose.SHIP)]
    fits = recipe.fit(dataset, jobs, settings.seed, progress)
    signals, _ = out_of_sample_signals(dataset, folds, fits)
    judge = Judge(dataset, signals, folds[0].stop, markets * variants)
    (fit,) = fits
    findings = describe(dataset, window, fit)
    basis = (
        f"The recipe was judged on {len(folds)} forward folds, each traded by models that were "
        "fitted only on earlier bars. This bundle's models were then fitted up to the last bar."
    )
    verdict = judge.verdict(basis, findings.leading_feature)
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
        recipe=settings.recipe,
        seed=settings.seed,
        settings=trained_with,
        features=dataset.features.spec,
        hours=dataset.hours,
        rule=fit.rule,
        costs=costs,
        verdict=verdict,
        practice_gate=practice_gate(dataset, window, fit),
        libraries={name: version(name) for name in _LIBRARIES},
    )
    main, meta = export(fit.models, dataset.columns[:, window.start :])
    files = {
        MAIN: main,
        META: meta,
        FINDINGS: findings.model_dump_json().encode(),
        REPORT: report(Subject.of_training(evidence, manifest)).encode(),
    }
    manifest = store.add(manifest, files, experiment=experiment)
    current = promote and store.offer(manifest.id)
    misses = np.r_[np.full(window.start, np.nan), fit.misses()]
    return Trained(manifest, store.folder / manifest.id, current, evidence, misses)
