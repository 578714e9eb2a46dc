"""Keep the daemon running through logouts and reboots, as a Windows task or a systemd unit."""

import os
import re
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from metagate.api.arguments import File
from metagate.api.notes import note
from metagate.api.run import build_monitor
from metagate.core.config import DEFAULT_CONFIG, find_config
from metagate.core.errors import InputError, suggestion
from metagate.core.overrides import Overrides, as_options, refuse_secrets
from metagate.core.settings import Secrets
from metagate.daemon.runtime.config_file import load_for_trading
from metagate.deploy import linux, windows

_SYSTEMS = {"windows": windows, "linux": linux}
_HERE = "windows" if sys.platform == "win32" else "linux"


@dataclass(frozen=True)
class ServiceResult:
    name: str
    message: str | None = None  # what was done
    definition: str | None = None  # the task or unit, if it was only to be shown

    def summary(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}


def install_service(
    name: str = "metagate",
    *,
    print_only: bool = False,
    system: str | None = None,
    dry_run: bool = False,
    config: File | None = None,
    settings: Overrides | None = None,
) -> ServiceResult:
    """Install the service and start it, or with `print_only` just give its definition."""
    system = system or _HERE
    manager = _manager(system, name)
    refuse_secrets(settings)
    path = find_config(config)
    if not (path or print_only):
        raise InputError("There is no config.toml here. Run `metagate init`, or give --config.")
    if path:
        build_monitor(load_for_trading(path, settings)).require_no_faults()
    path = path or DEFAULT_CONFIG.absolute()
    options = ["--dry-run"] * dry_run + as_options(settings or {})
    if print_only:
        return ServiceResult(name, definition=manager.definition(path, options))
    if system != _HERE:
        raise InputError(f"This is not {system}. Add --print to see its definition.")
    other = manager.installed_config(name)
    if other and other.exists() and not other.samefile(path):
        raise InputError(
            f"The service {name} runs {other}, and replacing it would stop that daemon. Add "
            "--name metagate-second to run both, or uninstall that service first."
        )
    for secret in Secrets.model_fields:
        if (variable := f"METAGATE_{secret.upper()}") in os.environ:
            note(f"The service does not see this console's {variable}. Put it in secrets.env.")
    return ServiceResult(name, manager.install(name, path, options))


def uninstall_service(name: str = "metagate", *, print_only: bool = False) -> ServiceResult:
    """Stop the service and remove it. Positions, the config and the state stay as they are."""
    manager = _manager(_HERE, name)
    done = f"Would stop and remove {name}." if print_only else manager.uninstall(name)
    return ServiceResult(name, done)


def _manager(system: str, name: str) -> ModuleType:
    if system not in _SYSTEMS:
        raise InputError(f"There is no service for {system!r}. {suggestion(system, _SYSTEMS)}")
    if not re.fullmatch(r"metagate(-(?!terminal$)\w{1,40})?", name, re.ASCII):
        raise InputError("Name the service metagate, or like metagate-second.")
    return _SYSTEMS[system]
