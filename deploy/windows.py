"""A scheduled task, since a Windows service has no desktop and cannot reach the terminal."""

import ctypes
import getpass
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from xml.sax.saxutils import escape, unescape

from metagate.core.errors import InputError
from metagate.deploy.templating import render
from metagate.deploy.tools import call

STOP_MESSAGE_FILE = "metagate-stopped.txt"
_WINLOGON = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\Winlogon"
_ERROR_ON_TOP = 0x10 | 0x40000  # MB_ICONERROR, MB_TOPMOST


def command(config: Path, options: Sequence[str]) -> list[str]:
    """`metagate run`, with no console window to close by accident."""
    pythonw, script = Path(sys.base_prefix, "pythonw.exe"), Path(__file__).with_name("task.py")
    start = [str(pythonw), "-X", "utf8", str(script)]
    environment = [sys.executable, sysconfig.get_path("purelib")]
    return [*start, *environment, "run", f"--config={config}", *options]


def definition(config: Path, options: Sequence[str]) -> str:
    domain = os.environ.get("USERDOMAIN", "WORKGROUP")
    # Over SSH the variable names the workgroup, which Task Scheduler does not know.
    domain = os.environ.get("COMPUTERNAME", ".") if domain == "WORKGROUP" else domain
    python, *arguments = command(config, options)
    return render(
        "task.xml.j2",
        lambda value: escape(str(value)),
        user=f"{domain}\\{getpass.getuser()}",
        python=python,
        arguments=subprocess.list2cmdline(arguments),
        folder=config.parent,
    )


def install(name: str, config: Path, options: Sequence[str]) -> str:
    _refuse_wine()
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder, "task.xml")
        declaration = '<?xml version="1.0" encoding="UTF-16"?>\n'
        task.write_text(declaration + definition(config, options), encoding="utf-16")
        call("schtasks", "/Create", "/TN", name, "/XML", str(task), "/F")
    call("schtasks", "/End", "/TN", name, check=False)
    (config.parent / STOP_MESSAGE_FILE).unlink(missing_ok=True)
    call("schtasks", "/Run", "/TN", name)
    return f"The task {name} is started, and starts again at each logon."


def installed_config(name: str) -> Path | None:
    """The config that the task of this name runs, if there is one."""
    _refuse_wine()
    task = unescape(call("schtasks", "/Query", "/TN", name, "/XML", check=False), {"&quot;": '"'})
    found = re.search(r'"--config=([^"]+)"|--config=([^\s<]+)', task)
    return Path(found[1] or found[2]) if found else None


def uninstall(name: str) -> str:
    _refuse_wine()
    if not call("schtasks", "/Query", "/TN", name, check=False):
        return f"There is no task named {name}."
    call("schtasks", "/End", "/TN", name, check=False)
    call("schtasks", "/Delete", "/TN", name, "/F")
    return f"The task {name} is stopped and removed."


def under_wine() -> bool:
    if sys.platform == "win32":
        return hasattr(ctypes.windll.ntdll, "wine_get_version")
    return False


def logs_on_by_itself() -> bool:
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _WINLOGON) as key:
            return str(winreg.QueryValueEx(key, "AutoAdminLogon")[0]) == "1"
    return False


def tell_without_console(message: str) -> None:
    """Write the message to a file in the task's folder, and show it in a box on the desktop."""
    with suppress(OSError):
        Path(STOP_MESSAGE_FILE).write_text(f"{datetime.now():%Y-%m-%d %H:%M} {message}\n", "utf-8")
    if sys.platform == "win32":
        ctypes.windll.user32.MessageBoxW(None, message, "metagate has stopped", _ERROR_ON_TOP)


def _refuse_wine() -> None:
    if under_wine():
        raise InputError(
            "Wine runs no scheduled tasks. Prepare the host with deploy/prepare-host.sh, then run "
            "`sudo metagate service install` in Linux."
        )
