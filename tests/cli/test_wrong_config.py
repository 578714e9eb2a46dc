"""Real processes: `run` on a full disk, and `run` whose config is spoilt."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext

import psutil
import pytest

from metagate.core.config import load_config
from metagate.core.rule import BUY
from metagate.daemon.state.last_good_config import keep_as_last_good
from metagate.simulator.remote import serve
from tests.bundles import logistic_model
from tests.commands import METAGATE
from tests.daemon.mishaps import full_disk
from tests.daemon.rig import Rig

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="it signals")]
CONFIG = """monitor.enabled = false
training.history_bars = 1500
[[markets]]
symbol = "EURUSD"
timeframe = "H1"
volume = 0.1
"""


@pytest.fixture
def rig(tmp_path):
    """A stopped daemon that is long."""
    (tmp_path / "config.toml").write_text(CONFIG)
    rig = Rig(tmp_path / "state")
    rig.start().next_bar(BUY).worker.close()
    return rig


@contextmanager
def daemon(rig, around_start=nullcontext):
    with serve(rig.mt5) as served:
        options = {"env": os.environ | served.environment, "stderr": subprocess.PIPE, "text": True}
        with around_start():
            process = subprocess.Popen([*METAGATE, "run"], **options)
        try:
            yield process
        finally:
            process.terminate()
            logged = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in logged) == (0, False), logged


def wait_for(process, condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_run_on_a_full_disk_still_exits(cli, rig):
    rig.write_bundle(main=logistic_model(bias=-5.0))
    rig.clock.sleep(3_600)

    with daemon(rig, full_disk) as process:
        wait_for(process, lambda: not rig.positions)

    assert rig.exposure == []


def test_run_with_a_typo_still_exits(cli, rig, tmp_path):
    keep_as_last_good(load_config(file := tmp_path / "config.toml").settings, file)
    file.write_text(CONFIG + "[[")
    rig.write_bundle(main=logistic_model(bias=-5.0))
    rig.clock.sleep(3_600)

    with daemon(rig) as process:
        wait_for(process, lambda: not rig.positions)
        wait_for(process, lambda: "config is not used" in str(cli("status", "--json").json))

    assert rig.exposure == []


@pytest.mark.parametrize("secrets", [b"\x80", b"METAGATE_ALERT_URLS=nothing://here"])
def test_run_with_spoilt_secrets_only_exits_and_is_refused_once_flat(cli, rig, tmp_path, secrets):
    (tmp_path / "secrets.env").write_bytes(secrets)
    rig.write_bundle(main=logistic_model(bias=-5.0))
    rig.clock.sleep(3_600)

    with daemon(rig) as process:
        wait_for(process, lambda: not rig.positions)
        wait_for(process, lambda: "Then restart" in str(cli("status", "--json").json["problems"]))
        wait_for(process, lambda: not cli("status", "--json").json["markets"][0]["positions"])
        assert "only exits" in cli("status").out

    with serve(rig.mt5) as served:
        refused = subprocess.run(
            [*METAGATE, "run"], env=os.environ | served.environment, timeout=60
        )
    assert (refused.returncode, rig.exposure) == (2, [])


def test_a_typo_stops_neither_the_daemon_nor_its_next_worker_nor_its_retraining(cli, rig, tmp_path):
    def status():
        return cli("status", "--json").json

    with daemon(rig) as process:
        wait_for(process, lambda: status()["connected"])
        (tmp_path / "config.toml").write_text(CONFIG + "[[")
        psutil.Process(first := status()["pid"]).kill()
        wait_for(process, lambda: (now := status())["connected"] and now["pid"] != first)
        wait_for(process, lambda: "config is not used" in str(status()["problems"]))

        assert cli("retrain").status == 0
        wait_for(process, lambda: status()["markets"][0]["last_training"])

    assert status()["markets"][0]["last_training"].startswith("Bundle")
