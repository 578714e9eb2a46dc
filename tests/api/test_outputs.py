"""No output replaces what metagate reads or stores, however its name is spelled."""

import shutil
from pathlib import Path

import pytest

import metagate
from metagate.simulator.markets import generate, write_export

BARS = "EURUSD_H1.csv"
SOURCE = ("--bars", BARS, "--config", "own.cfg")
WRITERS = [
    ("backtest", *SOURCE, "--from", "2024-01-01", "--trades"),
    ("backtest", *SOURCE, "--from", "2024-01-01", "--report"),
    ("replay", *SOURCE, "--from", "2024-01-01", "--trades"),
    ("walk-forward", *SOURCE, "--trades"),
    ("walk-forward", *SOURCE, "--report"),
    ("train", *SOURCE, "--misses"),
]
STORED = [
    "own.cfg",
    "config.toml",
    "secrets.env",
    "mine.csv",
    "state/journal.sqlite",
    "state/journal.sqlite-wal",
    "state/bars/DEMO_H1.npz",
    "state/models/DEMO_H1/index.json",
    "BUNDLE/report.html",
    "BUNDLE/main.onnx",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A daemon's folder, with a file of bars for its market."""
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "1.zip", tmp_path)
    config = Path("config.toml").read_text() + "training.extension = 'mine.csv'\n"
    Path("own.cfg").write_text(config.replace('"DEMO"', '"EURUSD"') + "name = 'DEMO_H1'\n")
    Path("mine.csv").write_text("# The extension, under an ending that an export may have.")
    Path("secrets.env").write_text("METAGATE_TOKEN=abc")
    write_export(generate(300), Path(BARS))


def contents():
    files = (path for path in Path().rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "sqlite-" not in path.name}


def assert_refused(cli, *arguments):
    before = contents()
    ran = cli(*arguments)
    assert (ran.status, "overwrite" in ran.err) == (2, True), ran.err
    assert contents() == before


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0] + command[-1])
def test_the_bars_are_not_overwritten(cli, command):
    assert_refused(cli, *command, BARS)


@pytest.mark.parametrize("name", STORED)
@pytest.mark.parametrize("command", [WRITERS[0], ("trades", "--config", "own.cfg", "--report")])
def test_nothing_stored_is_overwritten(cli, command, name):
    bundle = next(Path("state/models/DEMO_H1").glob("2*"))
    assert_refused(cli, *command, name.replace("BUNDLE", str(bundle)))


@pytest.mark.parametrize("target", [BARS, "state/journal.sqlite"])
@pytest.mark.parametrize("spelling", ["absolute", "dots", "case", "hard link", "symbolic link"])
def test_no_spelling_gets_past_the_guard(cli, target, spelling):
    path = Path("link.csv")
    if spelling == "hard link":
        path.hardlink_to(target)
    elif spelling == "symbolic link":
        try:
            path.symlink_to(target)
        except OSError:
            pytest.skip("this user may not make symbolic links")
    else:
        recased = Path(target).with_name(Path(target).name.swapcase())
        spellings = {"absolute": Path(target).absolute(), "dots": f"state/../{target}"}
        path = spellings.get(spelling, recased)
    assert_refused(cli, *WRITERS[0], path)


def test_two_outputs_cannot_share_a_file(cli):
    assert_refused(cli, *WRITERS[0], "out.html", "--report", "./OUT.html")
    assert_refused(cli, "trades", "--csv", "out.html", "--report", "out.html")


def test_a_state_folder_is_known_without_its_config(cli):
    Path("state").rename("other")
    assert_refused(cli, "trades", "--csv", "other/journal.sqlite")


def test_an_earlier_export_is_replaced_even_in_the_state_folder(cli):
    for path in (Path("trades.csv"), Path("state/trades.csv")):
        path.write_text("old")
        assert cli("trades", "--csv", path).status == 0
        assert path.read_text().startswith("market,")


def test_python_cannot_write_over_what_an_earlier_call_read():
    bars, before = metagate.read_bars(BARS, symbol="DEMO"), contents()
    result = metagate.backtest(bars, start="2000-01-01")

    for write in (result.write_report, result.write_csv):
        with pytest.raises(metagate.InputError, match="overwrite"):
            write(BARS)
    assert contents() == before


def test_a_models_folder_cannot_lie_in_a_bundle_or_a_file(cli):
    for models in (next(Path("state/models/DEMO_H1").glob("2*")), BARS):
        ran = cli("train", "--bars", BARS, "--models", models)
        assert (ran.status, "folder" in ran.err) == (2, True)
