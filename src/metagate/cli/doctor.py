"""`metagate doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from metagate.cli.options import Config, Json, Set
from metagate.cli.output import emit
from metagate.core.overrides import parse_overrides

if TYPE_CHECKING:
    from metagate.daemon.doctor.finding import Finding


def doctor(
    test_order: Annotated[
        bool, typer.Option("--test-order", help="Open and close the smallest position. Demo only.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Check the terminal, account, symbols, history, clock and bundles, and say what to mend.

    The exit status is 1 if a check fails.

    Example: metagate doctor --test-order
    """
    from metagate.api.doctor import doctor

    diagnosis = doctor(
        test_order=test_order,
        config=config,
        settings=parse_overrides(overrides),
        on_finding=None if as_json else _say,
    )
    failures = len(diagnosis.failures)
    advice = f"{failures} to mend." if failures else "Ready: `metagate service install` starts it."
    emit(as_json, diagnosis.summary(), f"\n{advice}")
    raise typer.Exit(1 if failures else 0)


def _say(finding: "Finding") -> None:
    status = finding.status if finding.status == "ok" else finding.status.upper()
    typer.echo(f"{status:4}  {finding.check}: {finding.message}")
