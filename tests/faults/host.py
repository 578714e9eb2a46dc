"""The trader's computer: a config, a state folder, the daemon's worker and the user's commands.

Everything runs in this process and on the world's clock, so that a seed replays exactly. Training,
bundle files and the monitor are left out, since they send no order.
"""

import io
import os
import sys
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest import mock

import metagate
from metagate.api import control, delivery
from metagate.core.config import load_config
from metagate.core.errors import MetagateError
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.runtime import logs, worker
from metagate.daemon.runtime.config_file import ConfigFile
from metagate.daemon.state import database
from metagate.daemon.state.last_good_config import as_last_run, keep_as_last_good
from metagate.daemon.state.paths import BusyError, StateFolder
from tests.faults.disk import Disk


class Crash(BaseException):
    """The process dies here: no handler of the daemon's catches this."""


class Host(ExitStack):
    def __init__(self, world, config_text):
        super().__init__()
        self._world = world
        self.config_path = Path(self.enter_context(TemporaryDirectory()), "config.toml")
        self._saves = 0
        self.save_config(config_text)
        self.config = load_config(self.config_path)
        self.folder = StateFolder(self.config.settings.state_dir)
        self.disk = Disk(self.folder.journal, world.seam)
        self.callback(self.disk.close)
        self.worker = None
        self.in_daemon = False  # else the code that runs is a command's
        self.power_is_cut = False
        self._stand_in()
        keep_as_last_good(self.config.settings)

    def save_config(self, text):
        """Each save has another size, because two can fall within one tick of the file's clock."""
        self._saves += 1
        self.config_path.write_text(text + "\n" * self._saves, encoding="utf-8")

    def step(self):
        """One turn of the daemon's loop, starting it first if it is dead."""
        self.in_daemon = True
        try:
            self.worker = self.worker or self._start()
            self.worker.step()
        except Crash:
            self.kill()
        except MetagateError as error:
            self._world.note(f"the worker ends: {error}")
            self.kill()
        finally:
            self.in_daemon = False

    def kill(self):
        self.worker = None
        self.disk.cut_power() if self.power_is_cut else self.disk.close()
        self.power_is_cut = False

    def command(self, action, market=None, **options):
        """The result of `metagate ACTION`, or None if it failed."""
        try:
            with redirect_stderr(io.StringIO()):
                return getattr(metagate, action)(market, config=self.config_path, **options)
        except MetagateError as error:
            self._world.note(f"{action} fails: {error}".replace(str(self.config_path.parent), ""))
            return None

    @property
    def has_commands_waiting(self):
        return any(self.folder.commands.glob("[0-9]*"))

    def _start(self):
        self._world.promises.daemon_starts()
        return worker.Worker(
            as_last_run(self.config).settings,
            self._broker(self.config),
            self._world.clock,
            start_training=None,
            first_start=False,
            signal=self._world.signal,
            config_file=ConfigFile(self.config),
        )

    def _broker(self, config, **_):
        return MT5Broker(self._world.attach(), config.settings.terminal)

    def _stand_in(self):
        world = self._world

        def loader(strategy, _registry):
            strategy.deploy(world.bundle)
            return _IDLE

        def let_the_daemon_run(_seconds):
            world.clock.sleep(1)
            if self.worker:
                world.step()

        @contextmanager
        def lock(*_, **__):
            if self.worker:
                raise BusyError("The daemon has it.")
            yield

        waiting = SimpleNamespace(monotonic=world.clock.monotonic, sleep=let_the_daemon_run)
        terminal = {"SYSTEM_CLOCK": world.clock, "open_terminal": self._broker}
        idle = dict.fromkeys(("Retraining", "BarRecorder", "SnapshotWriter"), lambda *_: _IDLE)
        for owner, names in (
            (worker, idle | {"ModelLoader": loader}),
            (database, {"sqlite3": self.disk.sqlite3}),
            (os, {"fsync": _nothing}),
            (StateFolder, {"lock": lock}),
            (delivery, {"time": waiting, "logs": _IDLE}),
            (control, terminal),
            (sys.modules[metagate.adopt.__module__], terminal),
        ):
            self.enter_context(mock.patch.multiple(owner, **names))
        logs.configure(on_alert=world.hear)


class _Idle:
    def __getattr__(self, _name):
        return _nothing


def _nothing(*_):
    pass


_IDLE = _Idle()
