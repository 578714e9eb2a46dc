"""`metagate service`: keep the daemon running through logouts and reboots."""

import os
import re
import sys
from enum import StrEnum
from types import ModuleType
from typing import Annotated

import typer

from metagate.cli.options import Config, Json, Set
from metagate.cli.output import emit, remark
from metagate.core.errors import InputError

app = typer.Typer(
    help="Run the daemon as a Windows task or a systemd unit.\n\nExample: metagate service install",
    no_args_is_help=True,
)


class System(StrEnum):
    WINDOWS = "windows"
    LINUX = "linux"


_HERE = System.WINDOWS if sys.platform == "win32" else System.LINUX
Name = Annotated[str, typer.Option("--name", metavar="NAME", help="Another for a second daemon.")]
Print = Annotated[bool, typer.Option("--print", help="Only show; change nothing.")]


@app.command()
def install(
    name: Name = "metagate",
    print_only: Print = False,
    system: Annotated[System, typer.Option(help="Whose definition --print shows.")] = _HERE,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Serve `run --dry-run`.")] = False,
    as_json: Json = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Install the service and start it. Run it again to restart with a changed config.

    Example: metagate service install --print
    """
    from metagate.api.live import Launch, load_for_trading
    from metagate.core.config import DEFAULT_CONFIG, find_config, refuse_secrets
    from metagate.core.settings import Secrets

    manager = _manager(system, name)
    refuse_secrets(overrides or ())
    path = find_config(config)
    if not (path or print_only):
        raise InputError("There is no config.toml here. Run `metagate init`, or give --config.")
    if path:
        Launch(load_for_trading(path, overrides or ()), path).monitor()  # refuses what `run` would
    path = path or DEFAULT_CONFIG.absolute()
    options = ["--dry-run"] * dry_run + [f"--set={override}" for override in overrides or ()]
    if print_only:
        definition = manager.definition(path, options)
        emit(as_json, {"name": name, "definition": definition}, definition.rstrip())
        return
    if system is not _HERE:
        raise InputError(f"This is not {system}. Add --print to see its definition.")
    for secret in Secrets.model_fields:
        if (variable := f"METAGATE_{secret.upper()}") in os.environ:
            remark(f"The service does not see this console's {variable}. Put it in secrets.env.")
    done = manager.install(name, path, options)
    emit(as_json, {"name": name, "message": done}, f"{done}\nCheck it with `metagate status`.")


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
    manager = _manager(_HERE, name)
    done = f"Would stop and remove {name}." if print_only else manager.uninstall(name)
    emit(as_json, {"name": name, "message": done}, f"{done} Open positions keep their stops.")


def _manager(system: System, name: str) -> ModuleType:
    from metagate.deploy import linux, windows

    if not re.fullmatch(r"metagate(-(?!terminal$)\w{1,40})?", name, re.ASCII):
        raise InputError("Name the service metagate, or like metagate-second.")
    return windows if system is System.WINDOWS else linux
