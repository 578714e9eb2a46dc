"""A config that is saved while the daemon runs."""

import pytest

from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.rule import BUY, FLAT, SELL
from metagate.daemon.runtime.config_file import load_for_start
from metagate.daemon.state.last_good_config import as_last_run, keep_as_last_good
from metagate.simulator.terminal import SimulatedSymbol
from tests.daemon.rig import hourly_bars

EURUSD = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\nvolume = 0.1\n'
GBPUSD = EURUSD.replace("EURUSD", "GBPUSD")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config.toml").write_text(EURUSD)
    return tmp_path / "config.toml"


@pytest.fixture
def rig(make_rig, file):
    """Long EURUSD. GBPUSD has a bundle, but is not in the config."""
    symbols = [SimulatedSymbol(hourly_bars()), SimulatedSymbol(hourly_bars("GBPUSD", seed=1))]
    rig = make_rig(instruments=symbols)
    rig.write_bundle(rig.settings.markets[1])
    return rig.start(config=load_config(file)).next_bar(BUY)


def test_a_new_volume_is_used_from_the_next_entry(rig, file):
    file.write_text(EURUSD.replace("0.1", "0.25"))

    assert rig.run(3).exposure == [0.1]
    assert rig.heard("config_applied") == ["Applied the saved config: EURUSD_H1.volume."]
    assert rig.next_bar(SELL).exposure == [-0.25]


def test_new_limits_and_markets_are_applied(rig, file):
    file.write_text("account.max_open_positions = 1\n" + EURUSD + GBPUSD)
    assert rig.run(3).next_bar().exposure == [0.1]

    file.write_text("risk.max_volume = 0.5\n" + EURUSD + GBPUSD)
    assert rig.run(3).next_bar().exposure == [0.1, 0.1]
    assert rig.heard("config_applied")[1].endswith("risk.max_volume, account.max_open_positions.")


WRONG = {
    "a typo": EURUSD + "volumee = 1\n",
    "not TOML": EURUSD + "[[",
    "empty": "",
    "a volume off the broker's steps": EURUSD.replace("0.1", "0.123"),
    "a symbol that the broker lacks": EURUSD.replace("EURUSD", "EURUSX"),
    "another symbol under an open position": GBPUSD + 'name = "EURUSD_H1"\n',
    "a wrong schedule": 'schedule.cron = "often"\n' + EURUSD,
    "deleted": None,
}


@pytest.mark.parametrize("text", WRONG.values(), ids=WRONG)
def test_a_wrong_file_changes_nothing_and_alerts_once(rig, file, text):
    file.unlink() if text is None else file.write_text(text)

    assert rig.run(9).next_bar(SELL).exposure == [-0.1]
    assert (len(rig.heard("config_refused")), rig.heard("config_applied")) == (1, [])

    file.write_text(EURUSD)
    assert not rig.run(3).journal.account.config_warning


def test_what_needs_a_restart_is_named_and_the_rest_applied(rig, file):
    file.write_text("treat_as_real = true\nmonitor.port = 9\n" + EURUSD.replace("0.1", "0.2"))

    assert rig.run(3).next_bar(SELL).exposure == [-0.2]
    assert rig.heard("config_needs_restart") == [
        "Restart the daemon to apply treat_as_real, monitor.port."
    ]


def test_a_file_is_not_read_while_it_is_still_being_written(rig, file):
    for written in range(5, len(EURUSD) + 1, 5):
        file.write_text(EURUSD[:written])
        rig.run(1)
    file.write_text(EURUSD)

    assert rig.run(3).heard("config_refused") == []


def test_a_changed_extension_reaches_the_next_retraining(rig, file):
    file.write_text('training.extension = "mine.py"\n' + EURUSD)

    rig.run(3).command("retrain").run(5)

    assert rig.trainings[-1].market.training.extension == file.with_name("mine.py")
    assert rig.next_bar(FLAT).exposure == []


def test_a_restarted_worker_has_the_last_applied_settings_while_the_file_is_wrong(rig, file):
    at_start = load_config(file)
    file.write_text(EURUSD.replace("0.1", "0.2"))
    rig.run(3)
    file.write_text("[[")

    rig.start(config=as_last_run(at_start), first_start=False)

    assert rig.next_bar(SELL).exposure == [-0.2]


def test_the_stored_settings_are_the_same_but_hold_no_secret(file):
    file.write_text(
        'alerts.urls = ["json://SECRET"]\nmonitor.heartbeat_url = "https://SECRET"\n'
        'rule.pause_from = "22:00"\ntraining.from = 2020-01-01\ntraining.extension = "mine.py"\n'
        "training.features = {mean_gap = [3, 20]}\ntraining.article.candidates = 3\n"
        f'terminal.path = "mt5/terminal64.exe"\n{EURUSD}risk.flat_weekend_from = "fri 20:00"\n'
    )
    config = load_config(file, {"rule.stop_multiple": 3})

    keep_as_last_good(config.settings)

    assert as_last_run(config) is not config
    assert as_last_run(config).settings == config.settings
    (stored,) = config.settings.state_dir.iterdir()
    assert "SECRET" not in stored.read_text("utf-8")


@pytest.mark.parametrize("fault", [fault for fault in WRONG if "lacks" not in fault])
def test_a_start_with_a_wrong_file_still_exits_and_enters_once_it_is_mended(rig, file, fault):
    keep_as_last_good(load_config(file).settings, file)
    file.unlink() if WRONG[fault] is None else file.write_text(WRONG[fault])

    config, is_wrong = load_for_start(file, None, dry_run=False)
    rig.start(config=config, config_is_wrong=is_wrong).run(3)

    assert len(rig.heard("config_refused")) == 1
    assert rig.next_bar(SELL).exposure == []
    assert "config" in rig.why()
    rig.start(config=as_last_run(config), first_start=False, config_is_wrong=is_wrong)
    assert rig.next_bar(SELL).exposure == []

    file.write_text(EURUSD)
    assert rig.run(3).next_bar(BUY).exposure == [0.1]


def test_a_start_with_a_wrong_file_and_nothing_open_is_refused(rig, file):
    keep_as_last_good(load_config(file).settings, file)
    rig.next_bar(FLAT)
    file.write_text(WRONG["a typo"])
    with pytest.raises(InputError, match="volumee"):
        load_for_start(file, None, dry_run=False)

    file.write_text(WRONG["a volume off the broker's steps"])
    with pytest.raises(InputError, match="does not allow a volume"):
        rig.start(config=load_config(file))


def test_each_start_with_a_wrong_file_alerts(rig, file):
    keep_as_last_good(load_config(file).settings, file)
    file.write_text(WRONG["a typo"])
    for _ in range(2):
        rig.start(config=load_for_start(file, None, dry_run=False)[0], config_is_wrong=True).run(3)

    assert len(rig.heard("config_refused")) == 2


def test_a_changed_rule_is_said_to_wait_for_a_training(rig, file):
    file.write_text("rule.stop_multiple = 3\n" + EURUSD)

    assert "next training" in rig.run(3).heard("config_applied")[0]


def test_after_a_start_with_a_wrong_file_what_needs_a_restart_keeps_entries_out(rig, file):
    keep_as_last_good(load_config(file).settings, file)
    file.write_text(WRONG["a typo"])
    rig.start(config=load_for_start(file, None, dry_run=False)[0], config_is_wrong=True).run(3)

    file.write_text("treat_as_real = true\n" + EURUSD)

    assert rig.run(3).next_bar(SELL).exposure == []
