import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from metagate.core.manifest import Verdict
from metagate.core.registry import REPORT
from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import to_iso
from metagate.daemon.monitor import comparison
from metagate.daemon.runtime.child import Child
from tests.browser import HOSTILE, cells, check_page, tiles, traces
from tests.bundles import logistic_model
from tests.commands import METAGATE
from tests.daemon.monitor.servers import client, eventually, no_comparison, served

CONFIG = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n'
PAGE = "market/EURUSD_H1"


@pytest.fixture
def cli(cli):
    Path("config.toml").write_text(CONFIG, encoding="utf-8")
    return cli


def trade(rig, *signals):
    for signal in signals:
        rig.next_bar(signal, seconds=7)
    return rig


def test_the_page_shows_the_decisions_and_trades_that_the_commands_give(rig, cli, browser):
    trade(rig, BUY, (0.7, 0.347), (0.7, 0.25), (0.7, 0.338), SELL, FLAT, BUY, BUY)
    decisions = cli("decisions", "--json").json["decisions"]
    listed = cli("trades", "--json").json
    with served(rig) as url:
        home, page = check_page(browser, url), check_page(browser, url + PAGE)

    assert [row[3] for row in cells(page, "#decisions")][::-1] == [
        f"{each['explanation']} {each['outcome']}".strip() for each in decisions
    ]
    assert decisions[4]["explanation"] in cli("decisions").out
    expected = [
        (each["entry_price"], each["exit_price"], each["profit"], each["exit_reason"])
        for each in reversed(listed["trades"])
    ]
    for shown in (home, page):
        rows = cells(shown, "#trades")
        assert [
            (*(float(row[k]) for k in (2, 5, 8)), row[4].replace(" ", "_")) for row in rows
        ] == expected
        assert float(tiles(shown)["Their profit, USD"]) == listed["profit"]

    drawn = {trace["name"]: trace for trace in reversed(traces(page))}
    positions = [*rig.journal.trades(), *rig.journal.open_positions()]
    assert drawn[""]["x"][-1] == to_iso(rig.strategy.decision.bar_time)
    assert drawn["buy"]["y"] == [p.entry_price for p in positions if p.side == BUY]
    assert drawn["exit"]["y"] == [p.exit_price for p in positions[:-1]]
    assert drawn["stop"]["y"][::3] == [p.stop for p in positions]
    page.click("button[value=stops]")
    low, high = page.locator(".candles .chart").evaluate("chart => chart.layout.yaxis.range")
    assert all(low < position.stop < high for position in positions)
    assert drawn["gate"]["y"] == [each["p_gate"] for each in decisions]
    assert drawn["direction"]["y"] == [each["p_buy"] for each in decisions]
    assert drawn["level needed"]["y"] == [each["needed"] for each in decisions]
    assert "0.347 reached the 0.300 needed to stay in" in decisions[2]["explanation"]
    assert "0.338 is below the 0.500 needed to enter" in decisions[4]["explanation"]


def test_decisions_can_be_narrowed_and_paged(rig, cli):
    trade(rig, *[FLAT] * 120)
    every = cli("decisions", "--from", "2024-01-01", "--json").json["decisions"]

    assert len(every) == 121
    assert cli("decisions", "--json").json["decisions"] == every[-20:]
    narrowed = cli("decisions", "--until", every[5]["bar_time"], "--limit", "2", "--json")
    assert narrowed.json["decisions"] == every[3:5]
    assert cli("decisions", "--limit", "0").status == cli("decisions", "--market", "x").status == 2
    link = client(rig).get(PAGE).text.partition('<a href="?before=')[2].partition("#")[0]
    assert client(rig).get(f"{PAGE}?before={link}").text.count("No entry") == 21


def test_practice_trades_are_marked_and_counted_apart(rig, cli, browser):
    real, practice = trade(rig, BUY, FLAT, SELL, FLAT).journal.trades()
    rig.journal.put(replace(practice, practice=True))
    with served(rig.run(1)) as url:
        page = check_page(browser, url + PAGE)

    figures, told = tiles(page, "#closed"), cli("trades", "--json").json
    assert (figures["Closed trades"], figures["Practice trades"]) == ("1", "1")
    assert float(figures["Their profit, USD"]) == told["profit"] == round(real.profit, 2)
    assert float(figures["Practice profit, USD"]) == told["practice_profit"] != 0
    assert [row[6] for row in cells(page, "#trades")] == ["EURUSD_H1, practice", "EURUSD_H1"]


def test_names_and_the_broker_s_words_stay_text_and_the_report_is_a_click_away(make_rig, browser):
    market = {"symbol": "EURUSD", "timeframe": "H1", "volume": 0.1, "name": "EUR#USD+"}
    rig = make_rig({"markets": [market]}).start(
        verdict=Verdict(outcome="losing", reasons=[HOSTILE])
    )
    trade(rig, BUY).strategy.record_outcome(HOSTILE)
    (rig.store().folder / rig.store().resolve(None) / REPORT).write_bytes(b"<p>The report")

    with served(rig.run(1)) as url:
        page = check_page(browser, url)
        assert HOSTILE in page.inner_text("#markets")
        page.click("#markets a")
        page.wait_for_selector("#bundle")
        assert check_page(browser, page.url).inner_text("main").count(HOSTILE) == 2
        page.get_by_text("Read its report").click()
        page.wait_for_url("**/report/*")
        assert page.inner_text("p") == "The report"


def test_a_failed_comparison_is_tried_again_soon(rig, monkeypatch):
    starts = [no_comparison, lambda _: Child([*METAGATE, "no-such-command"])]
    web = client(trade(rig, BUY, FLAT), compare=lambda market: starts.pop()(market))

    eventually(lambda: "The comparison failed" in web.get(PAGE).text)
    later = SimpleNamespace(monotonic=lambda: time.monotonic() + 31)
    monkeypatch.setattr(comparison, "time", later)
    eventually(lambda: "From the tester." in web.get(PAGE).text)


@pytest.mark.slow
def test_the_comparison_is_renewed_when_a_trade_closes(make_rig, cli, browser):
    def compare(market):
        return Child([*METAGATE, "trades", f"--market={market}", "--compare", "--json"])

    rig = make_rig().start(main=logistic_model((0, 900)), meta=logistic_model((600, 0), 0.5))
    with served(rig, compare) as url:
        for closed in (2, 3):
            while len(rig.journal.trades()) < closed:
                trade(rig, None)
            trade(rig, None)
            page = check_page(browser, url + PAGE)
            page.wait_for_selector("#comparison:not([data-pending])")
            figures = tiles(page, "#comparison")
            told = cli("trades", "--compare", "--json").json["markets"]["EURUSD_H1"]
            assert int(figures["Live trades"]) == told["live_trades"] >= closed
            assert float(figures["Tester, in points"].replace(",", "")) == told["tester_points"]
            page.close()


def test_flatten_leaves_the_row_of_the_entry_as_it_was(rig, cli):
    trade(rig, BUY)
    before = cli("decisions", "--json").json
    rig.command("flatten")

    assert rig.exposure == []
    assert cli("decisions", "--json").json == before
    assert before["decisions"][-1]["outcome"] == "Entry: done."


def test_a_row_keeps_all_that_became_of_its_bar(rig):
    assert trade(rig, BUY, SELL).strategy.decision.outcome == "Exit: done. Then entry: done."

    trade(rig, FLAT).command("pause")
    trade(rig, BUY).run(30).command("resume")
    outcome = rig.strategy.decision.outcome
    assert outcome.startswith("Not entered. Paused.")
    assert outcome.endswith("Then entry: done.")
    assert outcome.count("Paused") == 1
