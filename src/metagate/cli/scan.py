"""`metagate scan`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from metagate.cli import options
from metagate.cli.output import emit, progress_bar, remark, table
from metagate.core.overrides import parse_overrides, parse_variations

if TYPE_CHECKING:
    from metagate.api.scan import ScanResult


def scan(
    bars: Annotated[
        list[Path] | None, Option("--bars", metavar="DIR", help="A folder or a file of bars.")
    ] = None,
    symbols: Annotated[
        str | None,
        Option(
            "--symbols",
            metavar="PATTERN",
            help='Scan the terminal\'s symbols, such as "*USD*,!EUR*".',
        ),
    ] = None,
    timeframes: Annotated[
        str | None,
        Option("--timeframes", metavar="H1,H4", help="Default: each file's own, or else H1."),
    ] = None,
    vary: Annotated[
        list[str] | None, Option("--vary", metavar="KEY=A,B", help="Try each value of a setting.")
    ] = None,
    pick: Annotated[
        list[str] | None,
        Option("--pick", metavar="1,2", help="Ranks or markets to print config blocks for."),
    ] = None,
    start: options.From = None,
    until: options.Until = None,
    recipe: options.Recipe = None,
    seed: options.Seed = None,
    report: options.ReportHtml = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Rank symbols, timeframes and settings, with verdicts that allow for every try.

    It prints the config blocks of the proven markets, or of those that you --pick.

    Example: metagate scan --bars exports --timeframes H1,H4 --vary rule.stop_multiple=8,16
    """
    from metagate.api.scan import scan

    with progress_bar("Scanning") as progress:
        found = scan(
            bars,
            symbols=symbols,
            timeframes=timeframes or (),
            vary=parse_variations(vary),
            pick=pick or (),
            recipe=recipe,
            seed=seed,
            start=start,
            until=until,
            report=report,
            config=config,
            settings=parse_overrides(overrides),
            progress=progress,
        )
    for line in dict.fromkeys(_remarks(found)):
        remark(line)
    summary = found.summary()
    emit(as_json, summary, "\n\n".join([_ranking(summary["results"]), *_advice(found)]))


def _remarks(found: "ScanResult") -> Iterator[str]:
    concerned: dict[str, set[str]] = defaultdict(set)
    for score in found.results:
        for caveat in score.caveats:
            concerned[caveat].add(score.market)
    yield from (f"{', '.join(sorted(names))}: {caveat}" for caveat, names in concerned.items())
    yield from (f"Skipped {name}: {reason}" for name, reason in found.skipped)


def _ranking(results: list[dict[str, Any]]) -> str:
    files = {(each["market"], each["file"]) for each in results}
    needs_files = len(files) > len(dict(files))
    rows = [
        {"rank": each["rank"], "market": each["market"]}
        | ({"file": each["file"]} if needs_files else {})
        | each["settings"]
        | {
            "verdict": each["verdict"],
            "trades": f"{each['trades']:,}",
            "net, points": f"{each['net_points']:,.0f}",
            "sharpe": f"{each['sharpe']:.2f}",
            "timing t": each["t"] and f"{each['t']:.1f}",
            "t needed": each["t_needed"] and f"{each['t_needed']:.1f}",
        }
        for each in results
    ]
    return table([list(rows[0]), *([row.get(key) for key in rows[0]] for row in rows)])


def _advice(found: "ScanResult") -> Iterator[str]:
    yield found.conclusion
    if not found.picked:
        yield "To follow one on a demo account anyway, --pick RANK prints its config block."
        return
    if unproven := [score.market for score in found.picked if score not in found.proven]:
        yield f"A real account will not trade these until they are proven: {', '.join(unproven)}."
    yield "Add this to your config, in place of any block for the same market:"
    yield found.config_blocks().rstrip()
