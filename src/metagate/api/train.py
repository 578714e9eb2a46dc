"""Train a bundle."""

import time
from dataclasses import dataclass
from typing import Any

from metagate.api.arguments import BarsInput, Date, File, as_path
from metagate.api.market_data import load_market_data
from metagate.api.notes import note
from metagate.core.config import load_config
from metagate.core.outputs import check_output_folder, check_outputs
from metagate.core.overrides import Overrides, combined
from metagate.trainer import training
from metagate.trainer.backtest.bundle_test import resolve_costs
from metagate.trainer.learning.fitting import Progress, require_bars


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingResult(training.Trained):
    seconds: float

    def summary(self) -> dict[str, Any]:
        """What `metagate train --json` prints."""
        manifest, verdict = self.manifest, self.manifest.verdict
        return {
            "bundle": manifest.id,
            "path": self.path.absolute(),
            "verdict": verdict.outcome,
            "reasons": verdict.reasons,
            "seconds": round(self.seconds, 2),
            "current": self.current,
            "recipe": manifest.recipe,
            "bars": manifest.bars,
            "first_bar": manifest.first_bar,
            "last_bar": manifest.last_bar,
            "kept": self.evidence.findings.kept,
            "costs": manifest.costs._asdict(),
            "unseen": verdict.unseen,
            "effect": verdict.effect and verdict.effect.model_dump(),
        }


def train(
    bars: "BarsInput | None" = None,
    models: File | None = None,
    *,
    recipe: str | None = None,
    seed: int | None = None,
    start: Date | None = None,
    until: Date | None = None,
    promote: bool = True,
    misses: File | None = None,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
    progress: Progress | None = None,
) -> TrainingResult:
    """Train on the bars from `start` on and before `until`, and write a bundle under `models`.

    Without `bars`, it trains on the newest of the market's archive. `settings` override the
    config by dotted key, as `--set` does.
    """
    started = time.perf_counter()
    chosen = {"training": {"recipe": recipe, "seed": seed, "from": start, "until": until}}
    loaded = load_config(config, combined(settings, chosen))
    span = (loaded.settings.market(market) if market else loaded.settings).training
    data = load_market_data(
        loaded.settings,
        bars=bars,
        market=market,
        symbol=symbol,
        models=as_path(models),
        start=span.start,
        until=span.until,
    )
    for caveat in data.caveats:
        note(caveat)
    check_outputs(misses)
    check_output_folder(data.registry.folder.parent)
    window = data.market.training
    seen = data.bars.between(window.start, window.until)
    if bars is None:
        seen = seen[-window.history_bars :]
    require_bars(len(seen), data.market)
    costs = resolve_costs(data.cost_settings(), seen)
    trained = training.train(
        seen, data.market, data.registry, costs, promote=promote, progress=progress
    )
    if path := as_path(misses):
        trained.write_misses(path)
    return TrainingResult(**vars(trained), seconds=time.perf_counter() - started)
