"""`metagate service`: keep the daemon running through logouts and reboots."""

from typing import Annotated

import typer

from metagate.cli.options import Config, Json, Set
from metagate.cli.output import emit
from metagate.core.overrides import parse_overrides

app = typer.Typer(
    help="Run the daemon as a Windows task or a systemd unit.\n\nExample: metagate service install",
    no_args_is_help=True,
)


Name = Annotated[
    str,
    typer.Option(
        "--name", metavar="NAME", help="The service's name. A second daemon needs its own."
    ),
]
Print = Annotated[
    bool, typer.Option("--print", help="Show what would be done, and change nothing.")
]


@app.command()
def install(
    name: Name = "metagate",
    print_only: Print = False,
    system: Annotated[
        str | None, typer.Option(metavar="windows|linux", help="The system that --print is for.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Have the service trade on paper.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Install the service and start it. Run this again to restart the daemon.

    Example: metagate service install --print
    """
    from metagate.api.service import install_service

    done = install_service(
        name,
        print_only=print_only,
        system=system,
        dry_run=dry_run,
        config=config,
        settings=parse_overrides(overrides),
    )
    text = done.definition or f"{done.message}\nCheck it with `metagate status`."
    emit(as_json, done.summary(), text.rstrip())


@app.command()
def uninstall(
    name: Name = "metagate",
    print_only: Print = False,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Stop the service and remove it. Positions, the config and the state stay as they are.

    Example: metagate service uninstall
    """
    from metagate.api.service import uninstall_service

    done = uninstall_service(name, print_only=print_only)
    emit(as_json, done.summary(), f"{done.message} Open positions keep their stops.")
