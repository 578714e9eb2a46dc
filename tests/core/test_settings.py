import sys

import pytest

from metagate.core.config import load_config
from metagate.core.errors import InputError
from metagate.core.overrides import parse_overrides

MARKET = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides):
        (tmp_path / "config.toml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "config.toml", parse_overrides(overrides)).settings

    return load


def test_a_market_inherits_what_it_does_not_override_and_set_beats_both(load):
    text = "[rule]\nstop_multiple = 5\ntake_profit_multiple = 6\n"
    text += MARKET + "rule.stop_multiple = 7\n"

    rule = load(text).markets[0].rule
    assert (rule.stop_multiple, rule.take_profit_multiple) == (7, 6)
    assert load(text, "rule.stop_multiple=8").markets[0].rule.stop_multiple == 8


def test_paths_start_from_the_configs_folder(load, tmp_path):
    assert load(MARKET).state_dir == tmp_path / "state"


def test_a_markets_default_name_and_magic_never_change(load):
    (market,) = load(MARKET).markets

    assert (market.name, market.magic) == ("EURUSD_H1", 1654134869)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("alow_real_money = true", "Did you mean 'allow_real_money'"),
        (MARKET + "volum = 1", "Did you mean 'volume'"),
        (MARKET + "volume = 0.1\nrisk_percent = 1", "not both"),
        (MARKET + "volume = 5", "max_volume"),
        (MARKET + "volume = nan", "volume"),
        (MARKET + 'name = "../up"', "name"),
        (MARKET * 2, "two markets"),
        ('[schedule]\ntimezone = "Mars/Base"', "not a time zone"),
    ],
)
def test_a_wrong_setting_is_named(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_a_password_in_the_config_is_refused_and_not_repeated(load):
    with pytest.raises(InputError, match="METAGATE_PASSWORD") as refusal:
        load('[terminal]\npassword = "hunter2"')
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("symbol", "name"), [("CON.DE", "_CON.DE_H1"), ("com1.x", "_com1.x_H1"), ("CON", "CON_H1")]
)
def test_no_market_is_named_as_windows_names_a_device(load, symbol, name):
    assert load(MARKET.replace("EURUSD", symbol)).markets[0].name == name
    with pytest.raises(InputError, match="Windows allows no folder"):
        load(MARKET + 'name = "nul"\n')


@pytest.mark.skipif(sys.platform == "win32", reason="the folder cannot be made")
def test_a_state_folder_that_has_a_reserved_name_keeps_it_and_its_magic(load, tmp_path):
    text = MARKET.replace("EURUSD", "CON.DE")
    (fresh,) = load(text).markets
    (tmp_path / "state" / "models" / "CON.DE_H1").mkdir(parents=True)
    (kept,) = load(text).markets
    assert (kept.name, kept.magic) == ("CON.DE_H1", fresh.magic)
