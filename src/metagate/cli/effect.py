"""`metagate effect`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from metagate.cli import options
from metagate.cli.output import emit, table
from metagate.core.errors import InputError

if TYPE_CHECKING:
    from metagate.trainer.causal.effect import Effect


def effect(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with a header.")],
    outcome: Annotated[str, Option(metavar="COL", help="What may be changed.")],
    treatment: Annotated[list[str], Option(metavar="A[,B]", help="What may change it.")],
    covariates: Annotated[
        list[str] | None, Option(metavar="C,D", help="What may drive both. Default: all the rest.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="dml aipw s t x r match naive")] = "dml",
    folds: Annotated[
        str | None, Option(metavar="N|loo|time", help="Default: 5, or loo up to 50 rows.")
    ] = None,
    gap: Annotated[int | None, Option(metavar="ROWS", help="Between time blocks.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the random folds.")] = 0,
    exact: Annotated[
        list[str] | None, Option(metavar="C,D", help="A match agrees in these.")
    ] = None,
    metric: Annotated[
        str, Option(metavar="NAME", help="Of a match: euclidean minkowski mahalanobis")
    ] = "euclidean",
    power: Annotated[float, Option(metavar="P", help="Of the Minkowski distance.")] = 2.0,
    neighbours: Annotated[int, Option(metavar="N", help="Matches for each row.")] = 1,
    plot: Annotated[Path | None, Option(metavar="HTML", help="Write the plots.")] = None,
    colour: Annotated[
        str | None, Option("--colour", "--color", metavar="COL", help="Colours the residuals.")
    ] = None,
    units: Annotated[Path | None, Option(metavar="CSV", help="Write each row's effect.")] = None,
    as_json: options.Json = False,
    config: options.Config = None,
    overrides: options.Set = None,
) -> None:
    """Estimate a causal effect from any table.

    \b
    Example: metagate effect pensions.csv --outcome assets --treatment eligible --covariates age,pay
    """
    from metagate.data import read_table
    from metagate.trainer.causal.effect import estimate_effect
    from metagate.trainer.causal.matching import Match

    if config or overrides:  # no setting bears on an effect, but a mistake in one is reported
        from metagate.core.config import load_settings

        load_settings(config, overrides or ())
    method = method.strip().lower()
    if units and method in ("dml", "naive"):
        raise InputError(f"The method {method} has no effect for each row. Add --method x or r.")
    written = [path.resolve() for path in (plot, units) if path]
    if len({file.resolve(), *written}) <= len(written):
        raise InputError("--plot and --units would overwrite the table or each other. Rename one.")
    given = [outcome, *treatment, *(covariates or ()), *(exact or ())]
    used = None if covariates is None else given + ",".join(given).split(",")
    rows = read_table(file, used)
    header = list(rows.columns)
    matching = Match(_columns(exact or (), header), metric.lower(), power, neighbours)
    found = estimate_effect(
        rows,
        _spelled(outcome, header),
        _columns(treatment, header),
        None if covariates is None else _columns(covariates, header),
        method=method,
        folds=folds,
        gap=gap,
        seed=seed,
        matching=None if matching == Match([]) else matching,
    )
    if plot:
        found.plot(plot, colour and _spelled(colour, header))
    if units:
        _write_units(found, units)
    summary = found.summary()
    emit(as_json, summary, "\n".join(_lines(summary)))


def _columns(lists: Sequence[str], header: Sequence[str]) -> list[str]:
    """A comma parts two names, unless it is in a column's name."""
    names = (name for text in lists for name in ([text] if text in header else text.split(",")))
    return [_spelled(name, header) for name in names if name.strip()]


def _spelled(name: str, header: Sequence[str]) -> str:
    """As the header has it, if only case or spaces differ."""
    alike = [column for column in header if column.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else name.strip()


def _write_units(found: "Effect", path: Path) -> None:
    import pandas as pd

    rows = pd.DataFrame({"effect": found.unit_effects})
    if found.units:
        rows["responds"] = found.uplift().groups
    rows.set_axis(rows.index + 1).to_csv(path, index_label="row")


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
