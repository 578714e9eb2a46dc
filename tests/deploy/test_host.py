"""The shell scripts of a Linux host, with stand-ins for the programs that they call."""

import os
import subprocess
import sys

import pytest

from metagate.deploy import linux

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runs bash")
PREPARE_HOST = linux.KEEP_TERMINAL.with_name("prepare-host.sh")


def run(folder, script, *arguments, **programs):
    for name, body in programs.items():
        program = folder / name.replace("_", "-")
        program.write_text(f"#!/bin/bash\n{body}\n", encoding="utf-8")
        program.chmod(0o755)
    variables = {"PATH": f"{folder}:{os.environ['PATH']}", "WINEPREFIX": str(folder)}
    return subprocess.run(
        ["bash", script, *arguments], env=variables, cwd=folder, capture_output=True, text=True
    )


def test_the_host_script_parses_and_asks_for_its_arguments(tmp_path):
    assert subprocess.run(["bash", "-n", PREPARE_HOST]).returncode == 0
    ran = run(tmp_path, PREPARE_HOST)
    assert (ran.returncode, "wheel or clone" in ran.stderr) == (2, True)


@pytest.mark.parametrize(
    ("version", "reason"), [("8.0", "too old"), ("11.0", "a debugger"), ("10.0 (Debian)", None)]
)
def test_only_wine_10_is_accepted(tmp_path, version, reason):
    """The stand-in for apt-get ends the script before it changes the host."""
    ran = run(tmp_path, PREPARE_HOST, ".", wine=f"echo 'wine-{version}'", apt_get="exit 99")
    if reason:
        assert (ran.returncode, reason in ran.stderr) == (2, True)
    else:
        assert ran.returncode == 99 or "sudo" in ran.stderr


def test_a_terminal_that_dies_is_started_again_but_not_one_that_is_updating(tmp_path):
    """The display lasts four rounds. In the second, the terminal's own update is running."""
    pgrep = """
        if [[ $* == *Xvfb ]]; then echo >>rounds; (($(wc -l <rounds) <= 4)); exit; fi
        (($(wc -l <rounds) == 2))
    """
    ran = run(tmp_path, linux.KEEP_TERMINAL, "0", pgrep=pgrep, wine="wc -l <rounds")
    assert (ran.stdout.split(), ran.returncode) == (["1", "3", "4"], 1)
    assert linux.KEEP_TERMINAL.name in linux.terminal_definition()
