"""`flatten`, `adopt`, `backup` and `reload` when things are broken, as the user types them."""

import random
import shutil
import sys
import threading
from contextlib import contextmanager

import pytest

from metagate.core.config import load_config
from metagate.core.errors import MetagateError
from metagate.core.rule import BUY, FLAT, SELL
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.execution.flatten import flatten_beside_daemon
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.last_good_config import keep_as_last_good
from metagate.daemon.state.paths import StateFolder
from metagate.simulator.terminal import Outcome, SimulatedAccount
from tests.daemon.mishaps import damage_table, full_disk, lose_journal
from tests.daemon.rig import Rig

CONFIG = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\nvolume = 0.1\n'
NETTING = pytest.mark.parametrize(
    "rig", [{"account": SimulatedAccount(hedging=False)}], indirect=True
)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    return tmp_path / "config.toml"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def rig(request, config, state, monkeypatch):
    """A stopped daemon that has closed one trade, and left one position open."""
    rig = Rig(state, **getattr(request, "param", {}))
    rig.start().next_bar(BUY).next_bar(FLAT).next_bar(BUY).worker.close()
    monkeypatch.setitem(sys.modules, "MetaTrader5", rig.mt5.for_another_process())
    for module in ("control", "adopt"):
        monkeypatch.setattr(f"metagate.api.{module}.SYSTEM_CLOCK", rig.clock)
    return rig


@contextmanager
def running(rig, config):
    """The daemon steps on a thread of its own."""
    started, stop = threading.Event(), threading.Event()

    def work():
        with StateFolder(rig.settings.state_dir).lock("worker", 0):
            rig.start(config=load_config(config), first_start=False)
            started.set()
            while not stop.wait(0.01):
                rig.run(1)
            rig.worker.close()

    thread = threading.Thread(target=work)
    thread.start()
    started.wait(60)
    try:
        yield
    finally:
        stop.set()
        thread.join()


TYPOS = {
    "a wrong key": CONFIG + "volumee = 1\n",
    "a wrong value": CONFIG.replace('"H1"', '"H7"'),
    "not TOML": CONFIG.replace('"EURUSD"', "EURUSD") + "[[",
    "not text": "\udcff\udcfe\0",
}


@pytest.mark.parametrize("has_last_good", [True, False])
@pytest.mark.parametrize("text", TYPOS.values(), ids=TYPOS)
def test_a_typo_is_mentioned_and_stops_nothing(cli, rig, config, text, has_last_good):
    if has_last_good:
        keep_as_last_good(load_config(config).settings, config)
    config.write_text(text, errors="surrogateescape")

    for command in ("status", "pause", "flatten"):
        ran = cli(command)
        assert (ran.status, "config.toml" in ran.err) == (0, True)
    assert rig.exposure == []


@pytest.mark.parametrize(
    "line", ['state_dir = "mine"\n[[', 'state_dri = "mine"', "state_dir = mine"]
)
def test_the_state_folder_is_found_whatever_the_typo(cli, rig, config, state, line):
    state.rename(state.with_name("mine"))
    config.write_text(f"{line}\n{CONFIG}")

    assert (cli("flatten").status, rig.exposure) == (0, [])


def test_the_state_folder_is_found_when_its_line_is_gone(cli, rig, config, state):
    keep_as_last_good(load_config(config).settings, config)
    state.rename(state.with_name("mine"))
    config.write_text("[[")

    assert (cli("flatten").status, rig.exposure) == (0, [])


@pytest.mark.parametrize("exists", [True, False])
def test_a_wrong_config_never_steers_the_daemon_of_another(cli, rig, config, exists):
    keep_as_last_good(load_config(config).settings, config)
    if exists:
        config.with_name("other.toml").write_text("[[")

    assert (cli("flatten", "--config", "other.toml").status, rig.exposure) == (2, [0.1])


def test_a_typo_on_the_command_line_is_still_refused(cli, rig):
    assert (cli("flatten", "--set", "risk.nope=1").status, rig.exposure) == (2, [0.1])


def test_flatten_needs_neither_the_config_nor_the_secrets(cli, rig, config):
    config.unlink()
    config.with_name("secrets.env").write_bytes(b"\x80")

    assert (cli("flatten").status, rig.exposure) == (0, [])


def test_flatten_on_a_full_disk_closes_and_its_pause_holds(cli, rig):
    with full_disk():
        ran = cli("flatten")

    assert (ran.status, rig.exposure, "Traceback" in ran.err) == (0, [], False)
    assert rig.start().next_bar(SELL).exposure == []
    assert len(rig.journal.trades()) == 2


def test_where_no_command_can_be_stored_flatten_closes_and_pause_fails(cli, rig, state):
    shutil.rmtree(state / "commands", ignore_errors=True)
    (state / "commands").touch()

    assert cli("pause").status == 1
    assert (cli("flatten").out, rig.exposure) == (
        "Flat in every market, but not paused. The daemon is not running.\n",
        [],
    )


@pytest.mark.parametrize("table", ["positions", "states", "decisions", None])
def test_a_damaged_journal_gets_one_message_and_flatten_works(cli, rig, state, table):
    if table:
        damage_table(state, table)
    else:
        (state / "journal.sqlite").write_bytes(b"rubbish" * 999)

    for command in ("status", "backup", "adopt"):
        ran = cli(command)
        assert (ran.status, ran.err.count("\n"), "is damaged" in ran.err) == (1, 1, True)
    assert (cli("flatten", "--market", "EURUSD_H1").status, rig.exposure) == (0, [])
    assert "is damaged" in cli("doctor").out


def test_flatten_closes_what_a_lost_journal_does_not_know_and_nothing_else(cli, rig, state):
    lose_journal(state)
    rig.mt5.user.trade("EURUSD", SELL, 0.3)
    assert "metagate adopt" in cli("doctor").out

    assert (cli("flatten").status, rig.exposure) == (0, [-0.3])


def test_flatten_does_not_say_flat_unless_the_broker_does(cli, rig, state):
    lose_journal(state)
    rig.mt5.faults.algo_trading_off = True

    ran = cli("flatten")

    assert (ran.status, ran.out, "Algo Trading is off" in ran.err) == (1, "", True)


def test_flatten_and_adopt_follow_a_renamed_server(cli, rig):
    rig.mt5.back_office.rename_server("New-Name")

    assert (cli("flatten").status, rig.exposure) == (0, [])
    assert cli("adopt", "--json").json["account"].endswith("New-Name")
    assert [t.exit_reason for t in rig.start().journal.trades()] == ["gate_shut", "flatten"]


def test_flatten_and_adopt_leave_another_account_alone(cli, rig):
    rig.mt5.switch_account(SimulatedAccount(login=2))
    rig.mt5.user.trade("EURUSD", BUY, 0.1, rig.settings.markets[0].magic)

    assert (cli("adopt").status, cli("flatten").status, rig.exposure) == (1, 1, [0.1])


@NETTING
def test_flatten_leaves_a_netted_position_that_is_partly_someone_elses(cli, rig):
    rig.mt5.user.trade("EURUSD", BUY, 0.3)

    assert "left for you" in cli("flatten").err
    assert rig.exposure == [0.4]


@NETTING
@pytest.mark.parametrize(("lag", "status"), [(20, 0), (500, 1)])
@pytest.mark.parametrize(("side", "left"), [(BUY, 0.4), (SELL, -0.2)])
def test_flatten_leaves_foreign_volume_that_the_history_does_not_show_yet(
    cli, rig, side, left, lag, status
):
    rig.mt5.faults.history_lag_seconds = lag
    rig.mt5.user.trade("EURUSD", side, 0.3)

    assert (cli("flatten").status, rig.exposure) == (status, [left])


@NETTING
def test_flatten_closes_a_netted_position_though_the_history_never_answers(cli, rig):
    rig.mt5.user.close(rig.positions[0].identifier, 0.01)
    rig.mt5.faults.failing_calls["history_deals_get"] = 10_000

    assert (cli("flatten").status, rig.exposure) == (0, [])


@pytest.mark.parametrize("mishap", ["account switch", "failed call"])
def test_flatten_takes_no_empty_history_for_proof_that_an_unlisted_position_is_closed(rig, mishap):
    def at_call(name):
        if name == "history_deals_get" and mishap == "account switch":
            rig.mt5.switch_account(SimulatedAccount(login=2))

    rig.start().next_bar(FLAT).mt5.faults.positions_lag_seconds = 500
    rig.next_bar(BUY).mt5.faults.before_call = at_call
    rig.mt5.faults.failing_calls["history_deals_get"] = 2 * (mishap == "failed call")
    broker = MT5Broker(rig.mt5.for_another_process(), rig.settings.terminal)

    with pytest.raises(MetagateError, match=r"Switch back|not listed yet"):
        flatten_beside_daemon(rig.settings, broker, rig.worker.folder, None, rig.clock, 30)


def test_flatten_waits_for_an_entry_in_flight_even_on_a_renamed_server(cli, rig):
    rig.start().next_bar(FLAT).mt5.faults.outcomes.append(
        Outcome(None, fills=1, after_seconds=20, listed=False)
    )
    rig.next_bar(BUY).worker.close()
    rig.mt5.back_office.rename_server("New-Name")

    assert cli("flatten").status == 0
    rig.clock.sleep(60)
    rig.mt5.broker.catch_up()
    assert rig.exposure == []


def test_flatten_goes_round_a_daemon_that_hangs(cli, rig, state, monkeypatch):
    monkeypatch.setattr("metagate.api.control.ANSWER_SECONDS", 0)

    with StateFolder(state).lock("worker", 0):
        assert cli("flatten", "--json").json["running"]

    assert rig.exposure == []
    assert rig.start().next_bar(SELL).exposure == []


def test_adopt_takes_over_with_the_daemon_down_and_needs_no_secrets(cli, rig, state):
    lose_journal(state)
    state.with_name("secrets.env").write_bytes(b"\x80")

    (held,) = cli("adopt", "--json").json["positions"]

    assert held["id"] == rig.positions[0].identifier
    assert cli("adopt").out == "There is nothing to adopt.\n"
    assert rig.start().next_bar(SELL).exposure == [-0.1]


def test_a_running_daemon_adopts_reloads_and_flattens(cli, rig, config, state):
    lose_journal(state)
    with running(rig, config):
        assert len(cli("adopt", "--json").json["positions"]) == 1

        config.write_text("monitor.port = 9\n" + CONFIG)
        assert cli("reload", "--json").json["needs_restart"] == ["monitor.port"]
        config.write_text(CONFIG.replace("0.1", "0.123"))
        ran = cli("reload")
        assert (ran.status, "does not allow a volume" in ran.err) == (2, True)

        config.write_text("[[")
        assert (cli("reload").status, cli("flatten").status, rig.exposure) == (2, 0, [])


def test_commands_reach_a_running_daemon_whose_state_dir_was_edited(cli, rig, config):
    keep_as_last_good(load_config(config).settings, config)
    with running(rig, config):
        config.write_text('state_dir = "elsewhere"\n' + CONFIG)

        assert cli("reload", "--json").json["needs_restart"] == ["state_dir"]
        assert cli("pause", "--json").json["running"]


@pytest.mark.parametrize("seed", range(30, 50))
def test_flatten_survives_random_damage_to_journal_and_config(cli, rig, config, state, seed):
    draw = random.Random(seed)
    keep_as_last_good(load_config(config).settings, config)
    for file, size in ((state / "journal.sqlite", draw.choice((1, 40, 4_096))), (config, 2)):
        content = bytearray(file.read_bytes())
        for start in draw.sample(range(len(content)), 3):
            content[start : start + size] = draw.randbytes(size)
        file.write_bytes(content)

    ran = cli("flatten")

    assert (ran.status, rig.exposure) == (0, []), ran.err


def test_a_backup_made_while_running_is_a_state_folder_that_trades_on(cli, rig):
    rig.start().next_bar(SELL)

    rig.config["state_dir"] = cli("backup", "--json").json["path"]

    with Journal.reading(rig.settings.state_dir / "journal.sqlite") as copy:
        assert copy.trades() == rig.journal.trades()
    assert rig.start(bundles=False).next_bar(BUY).exposure == [0.1]
    assert rig.heard("halted") == []


@pytest.mark.parametrize("state_dir", ["../state", "."])
def test_a_backup_has_the_config_and_its_files_but_no_secret(cli, rig, tmp_path, state_dir):
    config = tmp_path / "home/config.toml"
    (config.parent / "ideas").mkdir(parents=True)
    (config.parent / "ideas/mine.py").write_text("# mine")
    (tmp_path / "events.csv").write_text("time")
    config.with_name("secrets.env").write_text("METAGATE_PASSWORD=s3cret")
    config.write_text(
        f'state_dir = "{state_dir}"\nalerts.urls = ["json://s3cret"]  # or json://s3cret2\n'
        'monitor.heartbeat_url = "https://s3cret"\nrisk.blackouts = "../events.csv"\n'
        f'{CONFIG}training.extension = "ideas/mine.py"\ntraining.tries = 28\n'
    )

    assert cli("backup", "copy", "--config", config).status == 0

    saved = tmp_path / "copy/saved-config"
    (market,) = load_config(saved / "config.toml").settings.markets
    assert (market.training.tries, market.training.extension.read_text()) == (28, "# mine")
    assert [path.read_text() for path in saved.rglob("events.csv")] == ["time"]
    files = [path for path in saved.parent.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cret" in path.read_bytes()]


def test_a_backup_leaves_out_a_wrong_config_whose_typo_could_hide_a_secret(cli, rig, config):
    keep_as_last_good(load_config(config).settings, config)
    config.write_text('alert.urls = ["json://s3cret"]\n' + CONFIG)

    assert "only last-good-config.toml" in cli("backup", "copy").err
    assert [path.name for path in config.with_name("copy").rglob("*.toml")] == [
        "last-good-config.toml"
    ]


def test_a_backup_replaces_nothing_and_stays_outside_the_state_folder(cli, rig):
    assert cli("backup", "copy").status == 0

    for taken in ("copy", ".", "config.toml", "state/copy"):
        assert cli("backup", taken).status == 2


def test_a_plain_copy_of_a_killed_daemons_journal_has_its_trades(rig, state, tmp_path):
    rig.start().next_bar(SELL)

    shutil.copy(state / "journal.sqlite", tmp_path / "copy")

    with Journal.reading(tmp_path / "copy") as copy:
        assert len(copy.trades()) == 2
