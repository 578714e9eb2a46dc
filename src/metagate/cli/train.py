"""`metagate train`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from metagate.cli import options
from metagate.cli.output import emit

if TYPE_CHECKING:
    from metagate.core.manifest import Verdict

Recipe = Annotated[
    str | None, Option("--recipe", metavar="NAME", help="default, article or article-fast.")
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Default: 0.")]


def train(
    bars: options.BarsFile = None,
    models: options.Models = None,
    market: options.MarketName = None,
    symbol: options.Symbol = None,
    start: options.From = None,
    until: options.Until = None,
    recipe: Recipe = None,
    seed: Seed = None,
    no_promote: Annotated[
        bool, Option("--no-promote", help="Leave the current bundle as it is.")
    ] = False,
    misses: Annotated[
        Path | None,
        Option("--misses", metavar="CSV", help="Write how often the learners missed each bar."),
    ] = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Train a bundle, judge it on unseen bars and make it current.

    Example: metagate train --bars EURUSD_H1.csv --models models --until 2020-01-01
    """
    started = time.perf_counter()
    from metagate.api import experiments

    options.require_folders(misses)
    with progress_bar("Training") as progress:
        trained = experiments.train(
            bars,
            models,
            recipe=recipe,
            seed=seed,
            start=start,
            until=until,
            promote=not no_promote,
            symbol=symbol,
            market=market,
            config=config,
            settings=overrides,
            progress=progress,
        )
    if misses:
        trained.write_misses(misses)
    manifest, kept = trained.manifest, trained.evidence.findings.kept
    if trained.current:
        standing = "It is now current."
    elif no_promote:
        standing = "`metagate models promote` makes it current."
    else:
        standing = "Another bundle is pinned, and stays current until `metagate models unpin`."
    result = {
        "bundle": manifest.id,
        "path": trained.path.absolute(),
        "verdict": manifest.verdict.outcome,
        "reasons": manifest.verdict.reasons,
        "seconds": round(time.perf_counter() - started, 2),
        "current": trained.current,
        "recipe": manifest.recipe,
        "bars": manifest.bars,
        "first_bar": manifest.first_bar,
        "last_bar": manifest.last_bar,
        "kept": kept,
        "costs": manifest.costs._asdict(),
        "unseen": manifest.verdict.unseen,
        "effect": manifest.verdict.effect and manifest.verdict.effect.model_dump(),
    }
    text = [
        *verdict_lines(manifest.verdict),
        f"Costs: {manifest.costs.in_words(trained.evidence.tester.bars.point)}.",
        f"Trained {manifest.recipe} on {manifest.bars:,} bars, {manifest.first_bar} to "
        f"{manifest.last_bar}, keeping {kept['buy']:.0%} of buy rows and {kept['sell']:.0%} of "
        "sell rows.",
        f"Bundle {manifest.id} is in {trained.path}. {standing}",
    ]
    emit(as_json, result, "\n".join(text))


def verdict_lines(verdict: "Verdict") -> list[str]:
    return [f"Verdict: {verdict.outcome}", *(f"  {reason}" for reason in verdict.reasons)]


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """On stderr. It appears with the first progress, so a refusal is the only thing printed."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), refresh_per_second=4)
    task = bar.add_task(title, total=1)

    def advance(share: float) -> None:
        bar.update(task, completed=share)
        bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
