import subprocess
import sys

SCRIPT = """
import pathlib, sys
from metagate.daemon.runtime import logs

logs.configure(pathlib.Path("daemon.log"), console=True)
for number in range(int(sys.argv[1])):
    logs.log.info("decision", number=number, market="ЗОЛОТО", filler="x" * 100)
"""


def logging(folder, lines):
    command = [sys.executable, "-c", SCRIPT, str(lines)]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE)


def test_a_console_that_is_read_gets_every_line(tmp_path):
    with logging(tmp_path, 200) as daemon:
        lines = daemon.communicate(timeout=60)[1].splitlines()

    assert len(lines) == 200
    assert b"number=199" in lines[-1]


def test_a_stalled_console_holds_up_neither_the_daemon_nor_its_log_file(tmp_path):
    with logging(tmp_path, 3_000) as daemon:
        assert daemon.wait(60) == 0

    assert len((tmp_path / "daemon.log").read_bytes().splitlines()) == 3_000
