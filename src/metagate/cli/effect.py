"""`metagate effect`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from metagate.cli import options
from metagate.cli.collector import sweep_rarely
from metagate.cli.output import emit, table
from metagate.core.overrides import parse_overrides


def effect(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with a header.")],
    outcome: Annotated[str, Option(metavar="COL", help="The column that may be affected.")],
    treatment: Annotated[
        list[str], Option(metavar="A[,B]", help="The columns whose effect you want.")
    ],
    covariates: Annotated[
        list[str] | None,
        Option(metavar="C,D", help="Columns that may drive both, or all, or none."),
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="dml, aipw, s, t, x, r, match or naive.")
    ] = "dml",
    cluster: Annotated[
        str | None,
        Option(metavar="COL", help="The column of a repeated unit, such as a firm, or none."),
    ] = None,
    folds: Annotated[
        str | None, Option(metavar="N|loo|time", help="Default: 5, or loo up to 50 rows.")
    ] = None,
    gap: Annotated[
        int | None, Option(metavar="ROWS", help="Rows left out between time blocks.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of the random folds.")] = 0,
    exact: Annotated[
        list[str] | None, Option(metavar="C,D", help="Columns in which matched rows must agree.")
    ] = None,
    metric: Annotated[
        str, Option(metavar="NAME", help="For matching: euclidean, minkowski or mahalanobis.")
    ] = "euclidean",
    power: Annotated[float, Option(metavar="P", help="The Minkowski distance's power.")] = 2.0,
    neighbours: Annotated[int, Option(metavar="N", help="Matches for each row.")] = 1,
    plot: Annotated[Path | None, Option(metavar="HTML", help="Write the plots.")] = None,
    colour: Annotated[
        str | None,
        Option("--colour", "--color", metavar="COL", help="The covariate that colours the plot."),
    ] = None,
    units: Annotated[Path | None, Option(metavar="CSV", help="Write each row's effect.")] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The workbook's sheet to read.")
    ] = None,
    as_json: options.Json = False,
    config: options.Config = None,
    overrides: options.Set = None,
) -> None:
    """Estimate a causal effect from any table.

    \b
    Example: metagate effect pensions.csv --outcome assets --treatment eligible --covariates age,pay
    """
    sweep_rarely()
    from metagate.api.effect import effect

    summary = effect(
        file,
        outcome,
        treatment,
        covariates,
        method=method,
        cluster=cluster,
        sheet=sheet,
        folds=folds,
        gap=gap,
        seed=seed,
        exact=exact or (),
        metric=metric,
        power=power,
        neighbours=neighbours,
        plot=plot,
        colour=colour,
        units=units,
        config=config,
        settings=parse_overrides(overrides),
    ).summary()
    emit(as_json, summary, "\n".join(_lines(summary)))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    from metagate.html.formats import number
    from metagate.trainer.causal.effect import METHODS

    def cells(name: str, found: dict[str, Any]) -> list[str]:
        interval = f"{number(found['ci_low'])} to {number(found['ci_high'])}"
        effect, naive = (number(found.get(key), sign="+") for key in ("effect", "naive"))
        return [name, effect, number(found["std_error"], 3), interval, naive]

    method = METHODS[summary["method"]]
    yield f"Effect on {summary['outcome']}, by {method}, from {summary['rows']:,} rows\n"
    rows = [cells(f"{one['treatment']} ({one['contrast']})", one) for one in summary["effects"]]
    if "att" in summary:
        rows.append(cells("  on the treated", summary["att"]))
    yield table([["treatment", "effect", "std error", "95% interval", "naive"], *rows])
    yield f"\nCovariates: {', '.join(summary['covariates']) or 'none'}."
    if summary["cluster"]:
        yield f"Clusters: {summary['clusters']:,}, by {summary['cluster']}."
    for check in summary["randomisation"] if summary["covariates"] else ():
        worst = max(check["balance"], key=lambda balance: abs(balance["before"]))
        overlap = "" if check["overlap"] is None else f" Overlap: {check['overlap']:.0%} of rows."
        yield (
            f"Assignment of {check['treatment']} "
            f"{'looks' if check['looks_random'] else 'was not'} random "
            f"(p = {number(check['p_value'], 2)}).{overlap} Least balanced: {worst['covariate']} "
            f"({worst['before']:+.2f}; {worst['after']:+.2f} after adjusting)."
        )
    if "uplift" in summary:
        shares = (f"{name} {share:.0%}" for name, share in summary["uplift"]["shares"].items())
        yield f"Rows that respond: {', '.join(shares)}."
    yield from summary["remarks"]
