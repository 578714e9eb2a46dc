import re
import shlex
from datetime import datetime
from pathlib import Path

import pytest

from metagate.core.config import load_config
from metagate.simulator.markets import generate, write_export

PAGE = Path(__file__).parents[2] / "docs" / "choosing-markets.md"


@pytest.mark.slow
def test_the_page_leads_from_a_folder_of_bars_to_a_sized_config(cli):
    def blocks(language):
        return re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)

    def run(command):
        ran = cli(*shlex.split(command)[1:])
        assert ran.status == 0, ran.err
        return ran.out

    Path("book").mkdir()
    for seed, (symbol, edge) in enumerate({"EURUSD": 0.9, "EURCHF": 0.9, "USDCHF": 0}.items()):
        bars = generate(7_000, seed=seed, edge=edge, start=datetime(2019, 4, 1), spread_points=2)
        write_export(bars, Path(f"book/{symbol}_H1.csv"))
    scan, pick, test_account, test_sized = blocks("sh")
    config = Path("config.toml")
    config.write_text(*blocks("toml"))

    assert "proven" in run(scan)
    picked = run(pick)
    config.write_text(config.read_text() + picked[picked.index("[[markets]]") :])
    sizes = dict(re.findall(r"(?m)^(\w+)_H1 +volume = ([\d.]+)", run(test_account)))
    for symbol, lots in sizes.items():
        line = f'symbol = "{symbol}"\n'
        size = f"volume = {lots}\nrisk.max_volume = {lots}\n"
        config.write_text(config.read_text().replace(line, line + size))
    sized = cli(*shlex.split(test_sized)[1:], "--json").json

    markets = load_config().settings.markets
    assert {market.name for market in markets} == {"EURUSD_H1", "EURCHF_H1"}
    for market in markets:
        assert market.training.tries == 6
        assert sized["markets"][market.name]["volume"] == float(sizes[market.symbol]) > 0.01
    assert sized["profit"] > 0
