"""The config as Windows users save and type it."""

import pytest

from metagate.core.config import load_config, load_secrets
from metagate.core.errors import InputError
from metagate.core.overrides import parse_overrides

CONFIG = '# Торговля\n[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\nvolume = 0.01\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_text(text, encoding=encoding, newline="\r\n")
        return load_config(tmp_path / "config.toml").settings

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_notepads_encodings(load, encoding):
    assert load(CONFIG, encoding).markets[0].volume == 0.01


@pytest.mark.parametrize(
    "path", [r"C:\Users\me", r"C:\trading\new", "D:\\state\\", r"\\host\share", r"trading\bots"]
)
def test_single_backslashes_get_the_fix_and_the_fix_works(load, path, tmp_path):
    with pytest.raises(InputError, match="line 1") as refused:
        load(f'state_dir = "{path}"  # here\n{CONFIG}')
    fix = str(refused.value).partition("Write ")[2]
    assert fix == f"state_dir = '{path}'"
    assert load(f"{fix}\n{CONFIG}").state_dir == tmp_path / path


def test_a_line_added_below_a_market_is_sent_to_the_top(load):
    with pytest.raises(InputError, match="move allow_real_money to the top"):
        load(CONFIG + "allow_real_money = true")


def test_sound_escapes_and_comments_pass(load):
    text = '# state_dir = "C:\\x"\nstate_dir = "a\\\\caf\\u00e9"\n'
    assert str(load(text).state_dir).endswith("a\\café")


def test_set_takes_a_quoted_windows_path_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert str(
        load_config(None, parse_overrides([r'state_dir="a\trading\new"'])).settings.state_dir
    ).endswith(r"\new")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("symbol = \u201cEURUSD\u201d", "straight quotes"),
        ("symbol = EURUSD", "in quotes"),
        ("volume = 0,01", "decimal point"),
        ("volume\u00a0= 1", "invisible"),
        ("treat_as_real = True", "small letters"),
        ("volume =", "a value"),
        (r'urls = ["mailto://me:hunter2\q@example.org"]', "single quotes"),
    ],
)
def test_a_slip_gets_its_remedy_and_is_not_repeated(load, line, remedy):
    with pytest.raises(InputError, match=f"line 2.*{remedy}") as refused:
        load(f"\n{line}\n")
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("name", ["config.toml", "secrets.env"])
def test_the_txt_that_notepad_adds_is_noticed(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{name}.txt").touch()
    with pytest.raises(InputError, match=f"Rename it to {name}"):
        load_secrets()
