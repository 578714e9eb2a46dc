import shutil
import subprocess
import sys
from pathlib import PurePosixPath
from xml.etree import ElementTree

import pytest

from metagate.deploy import linux, windows

CONFIG = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n'
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="installs a systemd unit")


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "Торговля & 100% $HOME" / "config.toml"
    path.parent.mkdir()
    path.write_text(CONFIG, encoding="utf-8")
    return path


def test_the_task_runs_in_the_users_session_without_a_limit_or_a_console(cli, config):
    shown = cli("service", "install", "--print", "--system", "windows", "--config", config)
    task = ElementTree.fromstring(shown.out)

    def text(name):
        return task.findtext(f".//{{*}}{name}")

    assert (text("LogonType"), text("ExecutionTimeLimit")) == ("InteractiveToken", "PT0S")
    assert text("LogonTrigger/{*}UserId") == text("Principal/{*}UserId")
    assert text("Command").endswith("pythonw.exe")
    assert text("Arguments").endswith(f' run "--config={config}"')
    assert text("WorkingDirectory") == str(config.parent)
    assert text("Repetition") is None


def test_installing_the_task_replaces_and_restarts_it(config, monkeypatch):
    calls = []

    def schtasks(*command, check=True):
        calls.append(command[1])
        if "/XML" in command:
            task = ElementTree.parse(command[command.index("/XML") + 1])
            assert task.findtext(".//{*}WorkingDirectory") == str(config.parent)

    monkeypatch.setattr(windows, "call", schtasks)
    monkeypatch.setattr(windows, "under_wine", lambda: False)
    windows.install("metagate", config, [])
    assert calls == ["/Create", "/End", "/Run"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_units_pass_systemds_own_checks(cli, config, tmp_path):
    daemon, terminal = tmp_path / "metagate.service", tmp_path / linux.TERMINAL_UNIT
    daemon.write_text(cli("service", "install", "--print", "--config", config).out, "utf-8")
    terminal.write_text(linux.terminal_definition(), "utf-8")
    for check in (["verify"], ["security", "--offline=true", "--threshold=40"]):
        ran = subprocess.run(["systemd-analyze", *check, daemon, terminal], capture_output=True)
        assert (ran.returncode, ran.stderr) == (0, b"")


def test_the_unit_stops_on_a_wrong_config_and_takes_a_path_as_it_is():
    unit = linux.definition(PurePosixPath('/a "b"/100%/$c\nUser=root'), ["--dry-run"]).splitlines()
    assert "RestartPreventExitStatus=2" in unit
    (start,) = (line for line in unit if line.startswith("ExecStart="))
    assert start.endswith(r' run "--config=Z:/a \"b\"/100%%/$$c\nUser=root" --dry-run')


@on_linux
def test_a_unit_is_installed_started_and_removed(cli, config, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(linux, "call", lambda *command: calls.append(command[1]))
    for name, path in {"HOME": tmp_path, "UNITS": tmp_path, "PYTHON": config}.items():
        monkeypatch.setattr(linux, name, path)
    assert cli("service", "install", "--config", config).status == 0
    assert "[Service]" in (tmp_path / "metagate.service").read_text("utf-8")
    assert cli("service", "uninstall").status == 0
    assert not (tmp_path / "metagate.service").exists()
    assert calls == ["daemon-reload", "enable", "restart", "disable", "daemon-reload"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=markets.0.volume=-1", "volume"),
        ("--set=schedule.cron=often", "cron"),
        ("--set=alerts.urls=['json://hunter2']", "secrets.env"),
        ("--name=../ssh", "Name the service"),
    ],
)
def test_nothing_is_set_up_for_what_cannot_run(cli, config, option, message):
    ran = cli("service", "install", "--print", "--config", config, option)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
    assert "hunter2" not in ran.err


@pytest.mark.skipif(sys.platform == "win32", reason="the message box would wait for a click")
def test_with_no_streams_a_wrong_config_leaves_its_message(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG + "volme = 1\n", "utf-8")
    code = "import sys; sys.stdout = sys.stderr = None; import metagate.cli.main as m; m.main()"
    assert subprocess.run([sys.executable, "-c", code, "run"], cwd=tmp_path).returncode == 2
    assert "Did you mean 'volume'" in (tmp_path / windows.STOP_MESSAGE_FILE).read_text("utf-8")


@on_linux
def test_the_unit_of_another_config_is_not_replaced(cli, config, tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "call", lambda *_: "")
    for name, path in {"HOME": tmp_path, "UNITS": tmp_path, "PYTHON": config}.items():
        monkeypatch.setattr(linux, name, path)
    (tmp_path / "config.toml").write_text(CONFIG, "utf-8")
    assert [cli("service", "install", "--config", config).status for _ in range(2)] == [0, 0]

    assert "--name" in cli("service", "install").err
    assert linux.installed_config("metagate") == config
    assert cli("service", "install", "--name", "metagate-second").status == 0
    assert linux.installed_config("metagate-second") == tmp_path / "config.toml"


def test_a_task_gives_back_the_config_that_it_runs(config, monkeypatch):
    monkeypatch.setattr(windows, "under_wine", lambda: False)
    for path in (config, config.parent.with_name("plain.toml"), None):
        task = windows.definition(path, []) if path else ""
        monkeypatch.setattr(windows, "call", lambda *_, task=task, check: task)
        assert windows.installed_config("metagate") == path
