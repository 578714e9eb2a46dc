import os
import sys
import time

import psutil
import pytest

from metagate.trainer.learning.cores import on_this_core

TRAINING = """
import pathlib, threading, time
from metagate.trainer.learning.cores import FITTING, in_a_free_process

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


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins a thread")
def test_a_pinned_call_gives_its_cores_back_even_if_it_fails():
    allowed = os.sched_getaffinity(0)

    with pytest.raises(LookupError) as raised, on_this_core():
        raise LookupError(*os.sched_getaffinity(0))

    assert len(raised.value.args) == 1
    assert os.sched_getaffinity(0) == allowed
