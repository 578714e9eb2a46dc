"""Which market and which bundles a command's options mean."""

from datetime import datetime

import pytest

from metagate.api.market_data import load_market_data
from metagate.api.registries import find_registry
from metagate.core.archive import archive_path, extend_archive
from metagate.core.errors import InputError
from metagate.core.registry import ModelRegistry
from metagate.core.settings import CostSettings, Settings
from metagate.simulator.markets import generate, write_export
from tests.bundles import write_bundle


@pytest.fixture
def settings(tmp_path):
    """One market in the config; bundles for it and for two others."""
    markets = [{"symbol": "EURUSD", "timeframe": "H1", "name": "euro"}]
    settings = Settings.model_validate({"state_dir": tmp_path, "markets": markets})
    held = {"euro": "EURUSD H1", "GBPUSD_H1": "GBPUSD H1", "XAUUSD_H4": "XAUUSD H4"}
    for name, market in held.items():
        symbol, timeframe = market.split()
        registry = ModelRegistry(settings.models_dir / name)
        write_bundle(registry, datetime(2024, 1, 1), symbol=symbol, timeframe=timeframe)
    return settings


@pytest.fixture
def source(settings, tmp_path):
    def source(file, timeframe="H1", **options):
        write_export(generate(50, timeframe=timeframe), tmp_path / file)
        return load_market_data(settings, bars=tmp_path / file, needs_bundle=True, **options)

    return source


def test_a_file_finds_its_configured_market(source):
    assert source("EURUSD_H1.csv").registry.folder.name == "euro"
    assert source("bars.csv", symbol="GBPUSD").registry.folder.name == "GBPUSD_H1"


def test_a_file_with_no_symbol_takes_the_only_registry_of_its_timeframe(source):
    found = source("bars.csv", "H4")
    assert (found.registry.folder.name, found.bars.symbol) == ("XAUUSD_H4", "XAUUSD")
    with pytest.raises(InputError, match="several markets"):
        source("bars.csv")


@pytest.mark.parametrize(("file", "timeframe"), [("USDJPY_H1.csv", "H1"), ("EURUSD_D1.csv", "D1")])
def test_other_bars_are_told_what_the_folder_holds(source, file, timeframe):
    with pytest.raises(InputError, match=r"only for .*XAUUSD H4"):
        source(file, timeframe)
    with pytest.raises(InputError, match="the market euro is EURUSD H1"):
        source(file, timeframe, market="euro")


def test_with_no_file_the_only_markets_archive_is_read(settings):
    costs = CostSettings(swap_long_points=-3)
    extend_archive(archive_path(settings.state_dir, "euro"), generate(50), costs)
    found = load_market_data(settings)
    assert (len(found.bars), found.market.name, found.terminal_costs) == (50, "euro", costs)


def test_a_registry_is_found_by_its_market_or_by_one_of_its_bundles(settings):
    gold = find_registry(settings, None, "xauusd_h4")
    assert find_registry(settings, None, None, gold.ids()[0]).folder == gold.folder
    with pytest.raises(InputError, match="--market"):
        find_registry(settings, None, None)
