"""systemd units for a host that prepare-host.sh has set up: the terminal's and the daemon's."""

import re
from collections.abc import Sequence
from pathlib import Path

from metagate.core.errors import InputError
from metagate.deploy.templating import render
from metagate.deploy.tools import call

HOME = Path("/var/lib/metagate")  # the one folder that the units may write
PYTHON = Path("/opt/metagate/windows/python.exe")
UNITS = Path("/etc/systemd/system")
TERMINAL_UNIT = "metagate-terminal.service"
KEEP_TERMINAL = Path(__file__).with_name("keep-terminal.sh")


def definition(config: Path, options: Sequence[str]) -> str:
    # Wine shows the whole of Linux as drive Z.
    run = ["-X", "utf8", "-m", "metagate", "run", f"--config=Z:{config.as_posix()}"]
    return render("metagate.service.j2", _quoted, arguments=[*run, *options])


def terminal_definition() -> str:
    return render(f"{TERMINAL_UNIT}.j2", _quoted, script=KEEP_TERMINAL.as_posix())


def install(name: str, config: Path, options: Sequence[str]) -> str:
    if not PYTHON.exists():
        raise InputError(
            "This host has no Windows Python for the service. Run deploy/prepare-host.sh first; "
            "--print shows the unit."
        )
    if not config.resolve().is_relative_to(HOME):
        raise InputError(f"The service may write only in {HOME}. Move the config there.")
    unit = f"{name}.service"
    try:
        (UNITS / unit).write_text(definition(config, options), encoding="utf-8")
    except PermissionError:
        raise InputError("Only root can install a service. Run this with sudo.") from None
    call("systemctl", "daemon-reload")
    call("systemctl", "enable", unit)
    call("systemctl", "restart", unit)
    return f"{unit} is started, and starts again at each boot. Its log: journalctl -u {name}"


def installed_config(name: str) -> Path | None:
    """The config that the unit of this name runs, if there is one."""
    unit = UNITS / f"{name}.service"
    text = unit.read_text("utf-8") if unit.exists() else ""
    found = re.search(r'"--config=Z:([^"]+)"|--config=Z:(\S+)', text)
    return Path(re.sub(r"([%$])\1", r"\1", found[1] or found[2])) if found else None


def uninstall(name: str) -> str:
    unit = f"{name}.service"
    if not (UNITS / unit).exists():
        return f"There is no {unit}."
    call("systemctl", "disable", "--now", unit)
    (UNITS / unit).unlink()
    call("systemctl", "daemon-reload")
    return f"{unit} is stopped and removed."


def _quoted(argument: str) -> str:
    """One word of a command line, in which systemd expands nothing."""
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%", "$": "$$"}
    is_plain = all(character.isalnum() or character in "-_=:/." for character in argument)
    return argument if is_plain else f'"{argument.translate(str.maketrans(escapes))}"'


if __name__ == "__main__":  # for prepare-host.sh
    print(terminal_definition(), end="")
