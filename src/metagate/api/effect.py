"""Estimate a causal effect from a file, with columns named as a user types them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from metagate.api.arguments import File
from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.outputs import check_outputs, protect
from metagate.core.overrides import Overrides
from metagate.data import read_table
from metagate.trainer.causal.effect import Effect, estimate_effect
from metagate.trainer.causal.matching import Match


def effect(
    file: File,
    outcome: str,
    treatment: str | Sequence[str],
    covariates: str | Sequence[str] | None = None,
    *,
    method: str = "dml",
    cluster: str | None = None,
    sheet: str | None = None,
    folds: int | str | None = None,
    gap: int | None = None,
    seed: int = 0,
    exact: str | Sequence[str] = (),
    metric: str = "euclidean",
    power: float = 2.0,
    neighbours: int = 1,
    plot: File | None = None,
    colour: str | None = None,
    units: File | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> Effect:
    """What `metagate effect` does. For a DataFrame, call `estimate_effect`."""
    if config or settings:  # no setting bears on an effect, but a mistake in one is reported
        load_config(config, settings)
    method = method.strip().lower()
    if units and method in ("dml", "naive"):
        raise InputError(f"The method {method} has no effect for each row. Add --method x or r.")
    protect(file)
    check_outputs(plot, units)
    treatments, adjusted, matched = map(_listed, (treatment, covariates or (), exact))
    given = [outcome, *treatments, *adjusted, *matched]
    needs_all = covariates is None or adjusted == ["all"]
    rows = read_table(
        file,
        None if needs_all else [*given, *",".join(given).split(","), cluster or ""],
        sheet=sheet,
    )
    header = list(rows.columns)
    matching = Match(_columns(matched, header), metric.lower(), power, neighbours)
    found = estimate_effect(
        rows,
        _spelled(outcome, header),
        _columns(treatments, header),
        None if covariates is None else _columns(adjusted, header),
        method=method,
        cluster=cluster and _spelled(cluster, header),
        folds=folds,
        gap=gap,
        seed=seed,
        matching=None if matching == Match([]) else matching,
    )
    if plot:
        found.plot(Path(plot), colour and _spelled(colour, header))
    if units:
        _write_units(found, units)
    return found


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _columns(lists: Sequence[str], header: Sequence[str]) -> list[str]:
    """A comma parts two names, unless it is in a column's name."""
    names = (name for text in lists for name in ([text] if text in header else text.split(",")))
    return [_spelled(name, header) for name in names if name.strip()]


def _spelled(name: str, header: Sequence[str]) -> str:
    """As the header has it, if only case or spaces differ."""
    alike = [column for column in header if column.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else name.strip()


def _write_units(found: Effect, path: File) -> None:
    rows = pd.DataFrame({"effect": found.unit_effects})
    if found.units:
        rows["responds"] = found.uplift().groups
    rows.set_axis(rows.index + 1).to_csv(path, index_label="row")
