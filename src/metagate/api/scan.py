"""Rank symbols, timeframes and settings, with verdicts that allow for every try."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar

from metagate.api.arguments import Date, File, as_span, bar_files
from metagate.api.notes import collected_notes, note
from metagate.api.scanning.files import markets_in_files
from metagate.api.scanning.picks import Pick, as_picks, config_block, joined_blocks, position
from metagate.api.scanning.plan import (
    PlannedTry,
    as_timeframes,
    planned_tries,
    refuse_too_many,
    variations,
)
from metagate.api.training_input import load_training_data, training_input
from metagate.core.config import load_config
from metagate.core.errors import InputError, MetagateError
from metagate.core.outputs import check_outputs, protect
from metagate.core.overrides import Overrides, combined
from metagate.core.summary import Summarised
from metagate.trainer.learning.cores import Progress, in_processes
from metagate.trainer.ranking import MarketScore, Ranking, SkippedInput
from metagate.trainer.validation.on_folds import judge_on_folds

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class ScanResult(Summarised, Ranking):
    picks: list[Pick]  # none stands for the best try of each proven market

    @property
    def picked(self) -> list[MarketScore]:
        names = [score.market for score in self.results]
        picks = self.picks or [score.market for score in self.proven]
        return [self.results[at] for at in dict.fromkeys(position(pick, names) for pick in picks)]

    def config_blocks(self, *picks: Pick) -> str:
        """For ranks or markets' names, or else for those that were picked."""
        return joined_blocks(replace(self, picks=as_picks(picks) or self.picks).picked)

    def summary(self) -> dict[str, Any]:
        """What `metagate scan --json` prints."""
        return {
            "tries": self.tries,
            "proven": len(self.proven),
            "conclusion": self.conclusion,
            "results": [{"rank": n} | each.summary() for n, each in enumerate(self.results, 1)],
            "skipped": [skipped._asdict() for skipped in self.skipped],
            "config": self.config_blocks() or None,
        }

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.summary()["results"]).set_index("rank")

    def write_report(self, path: File) -> None:
        from metagate.trainer.report.scan import scan_report

        check_outputs(path)
        Path(path).write_text(scan_report(self), encoding="utf-8")


def scan(
    bars: File | Sequence[File] | None = None,
    *,
    symbols: str | None = None,
    timeframes: str | Sequence[str] = (),
    vary: Mapping[str, Sequence[Any]] | None = None,
    pick: Pick | Sequence[Pick] = (),
    recipe: str | None = None,
    seed: int | None = None,
    start: Date | None = None,
    until: Date | None = None,
    report: File | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
    progress: Progress | None = None,
) -> ScanResult:
    """Judge each market as `train` would, under each combination of the values in `vary`.

    `bars` are folders or files. In their place, `symbols` names the terminal's by masks such as
    `*USD*,!EUR*`. `pick` takes ranks and markets' names, and chooses the config blocks.
    """
    if bool(bars) == bool(symbols):
        raise InputError(
            'Say what to scan: give either --bars FOLDER or the terminal\'s --symbols "EUR*".'
        )
    as_span(start, until)
    chosen = {"training": {"recipe": recipe, "seed": seed, "from": start, "until": until}}
    loaded = load_config(config, combined(settings, chosen))
    wanted, picks = as_timeframes(timeframes), as_picks(pick)
    choices, files = variations(loaded, vary or {}), _files(bars or ())
    protect(*files)
    check_outputs(report)
    refuse_too_many(len(files) * len(choices))
    skipped: list[SkippedInput] = []
    with TemporaryDirectory(prefix="metagate-scan-") as archives:
        if symbols:
            from metagate.api.scanning.terminal import markets_in_terminal

            apart = loaded.settings.model_copy(update={"state_dir": Path(archives)})
            found = markets_in_terminal(replace(loaded, settings=apart), symbols, wanted, choices)
        else:
            found = markets_in_files(files, wanted, loaded.settings)
        sources = _without_skipped(found, skipped)
        plan = _without_skipped(planned_tries(sources, choices), skipped)
        for each in picks:
            position(each, [planned.market.name for planned in plan])
        tries = max(len(plan), *(planned.market.training.tries for planned in plan))
        plan = [planned.among(tries) for planned in plan]
        sizes = [planned.source.bars for planned in plan]
        judged = in_processes(partial(_judged, archives=Path(archives)), plan, sizes, progress)
    scores = sorted(_without_skipped(judged, skipped), key=lambda each: each.merit, reverse=True)
    result = ScanResult(tries, scores, skipped, _still_there(picks, scores))
    if report:
        result.write_report(report)
    return result


def _files(bars: File | Sequence[File]) -> list[Path]:
    paths = [
        Path(each).expanduser() for each in ([bars] if isinstance(bars, str | PathLike) else bars)
    ]
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no folder or file {path}. Check its name.")
    return list({file.resolve(): file for path in paths for file in bar_files(path)}.values())


def _without_skipped(items: Iterable[T | SkippedInput], skipped: list[SkippedInput]) -> list[T]:
    """Moves the skipped ones to `skipped`, and refuses to go on if nothing else is left."""
    kept = []
    for item in items:
        if not isinstance(item, SkippedInput):
            kept.append(item)
        elif item not in skipped:
            skipped.append(item)
    if not kept:
        raise InputError(f"Nothing could be scanned. {skipped[-1].name}: {skipped[-1].reason}")
    return kept


def _judged(planned: PlannedTry, archives: Path) -> MarketScore | SkippedInput:
    """Judges the market as `train` would if its block stood in the config."""
    market, file, written = planned.market, planned.source.file, planned.variation.config.settings
    markets = [market, *(other for other in written.markets if other.name != market.name)]
    state_dir = written.state_dir if file else archives
    settings = written.model_copy(update={"markets": markets, "state_dir": state_dir})
    try:
        with collected_notes() as notes:
            data = load_training_data(settings, file, market.name, models=written.models_dir)
            judgement = judge_on_folds(training_input(settings, data, archived=not file))
    except (MetagateError, OSError) as error:
        return SkippedInput(planned.label, str(error))
    score = MarketScore.of(market, judgement)
    return replace(
        score,
        file=file,
        varied=planned.variation.varied,
        caveats=[*notes, *data.caveats, *score.caveats],
        config=config_block(planned),
    )


def _still_there(picks: Sequence[Pick], scores: Sequence[MarketScore]) -> list[Pick]:
    """A picked try may have failed, which must not cost the user the whole scan."""
    kept = []
    for pick in picks:
        try:
            position(pick, [score.market for score in scores])
        except InputError as error:
            note(str(error))
        else:
            kept.append(pick)
    return kept
