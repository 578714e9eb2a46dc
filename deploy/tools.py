"""Runs systemctl and schtasks."""

import subprocess
import sys

from metagate.core.errors import MetagateError


def call(*command: str, check: bool = True) -> str:
    """Run one of the system's own tools. Returns what it printed, or nothing if it failed."""
    encoding = "oem" if sys.platform == "win32" else "utf-8"
    ran = subprocess.run(command, capture_output=True, encoding=encoding, errors="replace")
    if check and ran.returncode:
        raise MetagateError(
            f"`{' '.join(command[:2])}` failed: {(ran.stderr or ran.stdout).strip()}"
        )
    return "" if ran.returncode else ran.stdout
