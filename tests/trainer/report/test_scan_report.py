from pathlib import Path

import pytest

from metagate.simulator.markets import generate, write_export
from tests.browser import cells, check_page, tiles


@pytest.mark.slow
def test_a_scan_s_report_has_the_command_s_ranking_and_config_blocks(cli, browser):
    Path("bars").mkdir()
    for symbol, edge in (("AUDUSD", 0), ("EURUSD", 1)):
        write_export(generate(6_000, edge=edge, symbol=symbol), Path(f"bars/{symbol}_H1.csv"))
    Path("bars/broken.csv").write_text("no bars here")
    varied = ("--vary", "rule.stop_multiple=8,16")

    found = cli("scan", "--bars", "bars", *varied, "--report", "scan.html", "--json").json

    page = check_page(browser, Path("scan.html").absolute().as_uri())
    assert tiles(page).items() >= {"Tries": "4", "Proven": str(found["proven"])}.items()
    rows = cells(page, "#ranking")
    assert [(row[0].split()[0], row[2], float(row[3].replace(",", ""))) for row in rows] == [
        (each["market"], each["verdict"], pytest.approx(each["net_points"], abs=0.5))
        for each in found["results"]
    ]
    assert page.locator("pre").all_text_contents() == [each["config"] for each in found["results"]]
    assert "broken.csv" in page.inner_text("#skipped")
