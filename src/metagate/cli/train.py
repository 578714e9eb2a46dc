"""`metagate train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from metagate.cli import options
from metagate.cli.collector import sweep_rarely
from metagate.cli.output import emit, progress_bar, verdict_lines
from metagate.core.overrides import parse_overrides


def train(
    bars: options.BarsFile = None,
    models: options.Models = None,
    market: options.MarketName = None,
    symbol: options.Symbol = None,
    start: options.From = None,
    until: options.Until = None,
    recipe: options.Recipe = None,
    seed: options.Seed = None,
    no_promote: Annotated[
        bool, Option("--no-promote", help="Leave the current bundle as it is.")
    ] = False,
    misses: Annotated[
        Path | None,
        Option("--misses", metavar="CSV", help="Write how often the learners missed each bar."),
    ] = None,
    for_daemon: Annotated[bool, Option("--for-daemon", hidden=True)] = False,
    fetch_quotes: Annotated[
        bool, Option("--fetch-quotes", help="First ask the terminal for the market's past quotes.")
    ] = False,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Train a bundle, judge it out of sample and make it current.

    In a daemon's models folder, only a market's own retraining becomes current. Anything else,
    such as one with --bars or --set, is an experiment and waits for `models promote`.

    Example: metagate train --bars EURUSD_H1.csv --models models --until 2020-01-01
    """
    sweep_rarely()
    from metagate.api.train import train
    from metagate.core.registry import REPORT

    with progress_bar("Training") as progress:
        trained = train(
            bars,
            models,
            recipe=recipe,
            seed=seed,
            start=start,
            until=until,
            promote=not no_promote,
            misses=misses,
            fetch_quotes=fetch_quotes,
            symbol=symbol,
            market=market,
            config=config,
            settings=parse_overrides(overrides),
            progress=progress,
            for_daemon=for_daemon,
        )
    manifest, kept = trained.manifest, trained.evidence.findings.kept
    if trained.current:
        standing = "It is now current."
    elif trained.held_back:
        standing = (
            "It is an experiment in a daemon's folder, so it is not current.\n"
            f"`metagate backtest --bundle {manifest.id}` tests it, and "
            f"`metagate models promote {manifest.id}` makes it trade."
        )
    elif no_promote:
        standing = "`metagate models promote` makes it current."
    else:
        standing = "Another bundle is pinned, and stays current until `metagate models unpin`."
    text = [
        *verdict_lines(manifest.verdict),
        f"Costs: {manifest.costs.in_words(trained.evidence.tester.bars.point)}. "
        f"Spreads came from {trained.evidence.tester.quotes.source}.",
        f"Thin times, with no orders: {', '.join(trained.summary()['thin_times'])}.",
        f"The {manifest.recipe} recipe was given {manifest.bars:,} bars, from "
        f"{manifest.first_bar:%F} to {manifest.last_bar:%F}. It rates {kept['buy']:.0%} of their "
        f"buy signals and {kept['sell']:.0%} of their sell signals as worth trading.",
        manifest.verdict.basis,
        f"Bundle {manifest.id} is in {trained.path}. {standing}",
        f"Its report is {trained.path / REPORT}.",
    ]
    emit(as_json, trained.summary(), "\n".join(text))
