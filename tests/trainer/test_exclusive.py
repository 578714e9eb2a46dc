import sys
import time

import psutil

TRAINING = """
import pathlib, threading, time
from trainer.exclusive import FITTING, in_a_free_process

def work():
    pathlib.Path("busy").touch()
    time.sleep(60)

with FITTING:
    threading.Thread(target=in_a_free_process, args=[work]).start()
    time.sleep(60)
"""


def test_a_killed_training_leaves_no_process_behind(tmp_path):
    training = psutil.Popen([sys.executable, "-c", TRAINING], cwd=tmp_path)
    # The helper must say so itself. Wine misreports the time and memory of a process that is
    # still being created, and a kill inside CreateProcess leaves one that never runs at all.
    while not (tmp_path / "busy").exists():
        assert training.poll() is None
        time.sleep(0.05)
    helpers = training.children(recursive=True)

    training.kill()
    training.wait()
    _, survivors = psutil.wait_procs(helpers, timeout=30)

    assert helpers
    assert [survivor.pid for survivor in survivors] == []
