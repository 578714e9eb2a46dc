"""Train a bundle."""

import time
from dataclasses import dataclass
from typing import Any

from metagate.api.arguments import BarsInput, Date, File, as_path
from metagate.api.experiments import config_identity, is_daemons, is_own_retraining
from metagate.api.frames import TradingFrames
from metagate.api.functions import OwnFeatures, with_functions
from metagate.api.notes import note
from metagate.api.training_input import load_training_data, training_input
from metagate.core.bars import Floats
from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.extension import Label
from metagate.core.outputs import check_output_folder, check_outputs
from metagate.core.overrides import Overrides, combined
from metagate.core.rule import abstains
from metagate.core.summary import Summarised
from metagate.trainer import training
from metagate.trainer.backtest.assumed_costs import pricing_caveats
from metagate.trainer.backtest.results import Result
from metagate.trainer.learning.cores import Progress


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class TrainingResult(Summarised, training.Trained, TradingFrames):
    """Its frames hold the out-of-sample trading on which the verdict rests."""

    seconds: float
    experiment: bool  # anything but the market's own retraining
    held_back: bool  # an experiment in a daemon's folder, which only promotion makes current

    def _trading(self) -> tuple[Result, Floats, Floats]:
        return self.evidence.result, self.evidence.p_buy, self.evidence.p_gate

    def summary(self) -> dict[str, Any]:
        """What `metagate train --json` prints."""
        manifest, verdict, tester = self.manifest, self.manifest.verdict, self.evidence.tester
        judged = verdict.summary()
        return {
            "bundle": manifest.id,
            "path": self.path.absolute(),
            **judged,
            "seconds": round(self.seconds, 2),
            "current": self.current,
            "experiment": self.experiment,
            "recipe": manifest.recipe,
            "bars": manifest.bars,
            "first_bar": manifest.first_bar,
            "last_bar": manifest.last_bar,
            "kept": self.evidence.findings.kept,
            "costs": manifest.costs._asdict(),
            "spread_source": tester.quotes.source,
            "thin_times": tester.thin_times.in_words(int(tester.bars.time[-1])),
            "unseen": verdict.unseen,
            "abstains": abstains(manifest.rule),
            "units": judged["units"] | {"costs": "price units"},
        }


def train(
    bars: "BarsInput | None" = None,
    models: File | None = None,
    *,
    recipe: str | None = None,
    seed: int | None = None,
    features: OwnFeatures = (),
    label: Label | None = None,
    start: Date | None = None,
    until: Date | None = None,
    promote: bool = True,
    misses: File | None = None,
    fetch_quotes: bool = False,
    symbol: str | None = None,
    market: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
    progress: Progress | None = None,
    for_daemon: bool = False,
) -> TrainingResult:
    """Train on the bars from `start` on and before `until`, and write a bundle under `models`.

    Without `bars`, it trains on the newest of the market's archive. `settings` override the
    config by dotted key, as `--set` does.

    In a daemon's models folder, only the market's own retraining becomes current: one on its
    archive, under its own config. The daemon vouches for its own with `for_daemon`.

    `fetch_quotes` first asks the terminal for the market's ticks. It does so in a second process,
    so a script needs `if __name__ == "__main__":`.
    """
    started = time.perf_counter()
    chosen = {"training": {"recipe": recipe, "seed": seed, "from": start, "until": until}}
    if for_daemon:  # it trains by the settings that it runs with, whatever the file says by now
        from metagate.daemon.state.last_good_config import as_last_run, load_despite_faults

        loaded = as_last_run(load_despite_faults(config, combined(settings, chosen))[0])
    else:
        loaded = load_config(config, combined(settings, chosen))
    if fetch_quotes:
        from metagate.api.quote_history import fetch_quote_history

        if bars is not None or not market:
            raise InputError("--fetch-quotes is for a market's archive. Give --market, not --bars.")
        fetch_quote_history(loaded, loaded.settings.market(market))
    data = load_training_data(loaded.settings, bars, market, symbol, as_path(models))
    data = data._replace(market=with_functions(data.market, features, label))
    for caveat in data.caveats:
        note(caveat)
    check_outputs(misses)
    check_output_folder(data.registry.folder.parent)
    given = training_input(loaded.settings, data, archived=bars is None)
    if for_daemon:
        data.registry.note_daemon_config(config_identity(loaded, data.market))
    experiment = bars is not None or not is_own_retraining(loaded, data.market, data.registry)
    held_back = experiment and is_daemons(data.registry)
    trained = training.train(
        given, promote=promote and not held_back, experiment=experiment, progress=progress
    )
    for caveat in pricing_caveats(trained.evidence.tester.quotes):
        note(caveat)
    if path := as_path(misses):
        trained.write_misses(path)
    seconds = time.perf_counter() - started
    return TrainingResult(
        **vars(trained), seconds=seconds, experiment=experiment, held_back=held_back
    )
