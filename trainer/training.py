"""One training: judge the recipe on unseen bars, fit it on all of them, and write the bundle."""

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
from metagate.core.settings import Market
from metagate.core.timeframes import to_datetime
from metagate.trainer.learning.diagnostics import describe
from metagate.trainer.learning.export import export
from metagate.trainer.learning.fitting import Job, Progress, fit_all, prepare, unseen_signals
from metagate.trainer.recipes import recipe_for
from metagate.trainer.report import Subject, report
from metagate.trainer.validation.evidence import FINDINGS, Evidence
from metagate.trainer.validation.verdict import fold_jobs, judge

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
    promote: bool = True,
    experiment: bool = False,
    read_with: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> Trained:
    """Train on all of `bars`. `read_with` holds the settings that shaped them, by dotted key."""
    settings = market.training
    recipe = recipe_for(settings)
    history = prepare(bars, market, recipe, costs, len(bars))
    trained_with = market.trained_with() | {"training.extension": history.features.spec.extension}
    trained_with |= read_with or {}
    tried = len({run.variant for run in store.index().trainings} | {variant(trained_with)})

    window = range(history.first, len(bars))
    folds = fold_jobs(window, recipe)
    final = Job(window, recipe.candidates(in_fold=False))
    fits = fit_all(history, recipe, [*folds, final], settings.seed, progress)
    signals = unseen_signals(history, folds, fits)[0]
    result, verdict = judge(history, signals, folds[0].window.stop, tried, _basis(folds, final))
    (fit,) = fits
    findings = describe(history, window, fit)
    windows = [fold.window for fold in folds]
    evidence = Evidence(
        settings.recipe, verdict, history.tester, history.rule, *signals, result, windows, findings
    )

    created = datetime.now(UTC)
    manifest = Manifest(
        id=f"{created:%Y%m%d-%H%M%S-%f}"[:-3],
        created=created,
        symbol=market.symbol,
        timeframe=bars.timeframe,
        clock=bars.clock,
        first_bar=to_datetime(bars.time[0]),
        last_bar=to_datetime(bars.time[-1]),
        bars=len(bars),
        recipe=settings.recipe,
        seed=settings.seed,
        settings=trained_with,
        features=history.features.spec,
        hours=history.hours,
        rule=fit.rule,
        costs=costs,
        verdict=verdict,
        libraries={name: version(name) for name in _LIBRARIES},
    )
    columns = history.columns[:, history.first :]
    files = {
        MAIN: export(fit.main, columns),
        META: export(fit.meta, columns),
        FINDINGS: findings.model_dump_json().encode(),
        REPORT: report(Subject.of_training(evidence, manifest)).encode(),
    }
    manifest = store.add(manifest, files, experiment=experiment)
    current = promote and store.offer(manifest.id)
    misses = np.r_[np.full(history.first, np.nan), fit.misses()]
    return Trained(manifest, store.folder / manifest.id, current, evidence, misses)


def _basis(folds: list[Job], final: Job) -> str:
    fewer = f" and with {folds[0].candidates} of the {final.candidates} candidates"
    return (
        f"The recipe was judged on {len(folds)} forward folds, each fitted only on the bars before "
        f"it{fewer if folds[0].candidates < final.candidates else ''}. "
        "The models in this bundle were then fitted on the whole training window."
    )
