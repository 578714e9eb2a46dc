"""The headline and the figures, as the page, `status` and `/metrics` give them."""

import json
import os
from datetime import datetime
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from metagate.core.errors import InputError
from metagate.core.rule import BUY, FLAT, Rule
from metagate.core.settings import Secrets
from metagate.core.timeframes import HOUR
from metagate.daemon.monitor.service import Monitor
from metagate.daemon.monitor.status import read_status
from metagate.daemon.runtime.logs import alert
from metagate.simulator.faults import Outcome
from metagate.simulator.terminal import SimulatedSymbol
from tests.browser import check_page, tiles
from tests.daemon.monitor.servers import client, served
from tests.daemon.rig import hourly_bars

CONFIG = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\n'


@pytest.fixture
def shown(browser, cli):
    """Opens the status page, and checks that `status` has the same headline."""
    Path("config.toml").write_text(CONFIG, encoding="utf-8")
    page = browser.new_page()

    def show(url):
        page.goto(url)
        assert page.inner_text("#headline h2") == cli("status", "--json").json["headline"]
        return page

    return show


def headline(page):
    return page.inner_text("#headline h2")


def metrics(rig):
    families = text_string_to_metric_families(client(rig).get("/metrics").text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_the_headline_follows_a_daemon_from_its_start_to_a_pause(make_rig, shown):
    rig = make_rig()
    with served(rig) as url:
        assert headline(shown(url)) == "Starting"
        rig.start(bundles=False).run(10)
        assert headline(shown(url)) == "Training"
        rig.trainings[0].succeed()
        rig.run(3)
        assert headline(shown(url)) == "Trading"
        rig.command("pause")
        assert headline(shown(url)) == "Paused"


def test_a_thin_time_is_named(make_rig, shown):
    rig = make_rig().start(rule=Rule(pause_from=9 * HOUR, pause_until=11 * HOUR)).run(2)
    with served(rig) as url:
        assert headline(shown(url)) == "Waiting out a thin time"
        rig.next_bar(seconds=3)
        assert headline(shown(url)) == "Trading"


def test_an_abstaining_bundle_is_not_called_trading(make_rig, shown):
    with served(make_rig().start(rule=Rule(enter_gate=1.0)).run(2)) as url:
        assert headline(shown(url)) == "Abstaining"


def test_a_pause_hides_neither_algo_trading_nor_a_failed_training(rig, shown, cli):
    rig.command("pause").command("retrain").run(10).trainings[0].fail()
    rig.mt5.faults.algo_trading_off = True
    with served(rig.run(3)) as url:
        page = shown(url)

    assert headline(page) == "Algo Trading is off"
    for text in (page.inner_text("#headline ul"), cli("status").out):
        assert "Algo Trading" in text
        assert "Training failed. it broke" in text


def test_a_crash_stays_in_the_headline_for_an_hour(rig, shown):
    with served(rig) as url:
        rig.worker.close()
        alert("restarting", "", "The worker ended with status -9.")
        assert headline(shown(url)) == "Restarting after a crash"
        rig.start()
        assert headline(shown(url)) == "Restarted after a crash, and now trading"
        rig.run(HOUR + 60, step=20)
        assert headline(page := shown(url)) == "Trading"
        assert "status -9" in page.inner_text("#headline")


def test_a_daemon_that_was_cut_off_or_refused_to_run_says_why(make_rig):
    rig = make_rig({"monitor": {"enabled": False}})
    rig.settings.state_dir.mkdir()
    killed = {"pid": os.getpid(), "started": 0}
    (rig.settings.state_dir / "supervisor.json").write_text(json.dumps(killed))
    assert "cut off" in read_status(rig.settings)["problems"][0]

    with Monitor(rig.settings, Secrets(), None):
        assert read_status(rig.start().settings)["headline"].startswith("Restarted after a crash")
    with Monitor(rig.settings, Secrets(), None):
        assert read_status(rig.settings)["headline"] == "Trading"
    rig.worker.close()
    with pytest.raises(InputError), Monitor(rig.settings, Secrets(), None):
        raise InputError("Open a demo account.")
    assert "Open a demo account." in read_status(rig.settings)["problems"][0]


def test_nothing_says_flat_while_the_broker_refuses_to_close(make_rig, shown, cli):
    rig = make_rig({"account": {"max_daily_loss_percent": 1e-6}}).start()
    rig.mt5.faults.outcomes.extend([Outcome(10009, 1.0), *[Outcome(10006)] * 50])
    rig.next_bar(BUY, seconds=5).next_bar(FLAT, seconds=5)
    with served(rig) as url:
        texts = [shown(url).inner_text("main"), cli("status").out]
        texts.append(
            client(rig).get("/market/EURUSD_H1").text.partition("<main>")[2].partition("</main>")[0]
        )

    assert rig.exposure == [0.1]
    for text in texts:
        assert "halted" in text.lower()
        assert "buy 0.1" in text.lower()
        assert "flat" not in text.lower()


def test_no_figure_outlasts_the_terminal_that_gave_it(rig, shown, cli):
    with served(rig.next_bar(BUY, seconds=30)) as url:
        told = cli("status", "--json").json
        assert float(tiles(shown(url))["Profit in all, USD"]) == told["profit"] != 0
        assert metrics(rig)["metagate_profit"] == told["profit"]
        assert metrics(rig)["metagate_position_lots"] == 0.1

        rig.mt5.faults.terminal_down = True
        rig.mt5.user.close(next(iter(rig.mt5.books.positions)))
        rig.run(10)
        page, told = shown(url), cli("status", "--json").json

    assert set(tiles(page, "#headline").values()) == {"unknown"}
    assert "Updated" not in page.inner_text("#about")
    assert "has not confirmed" in page.inner_text("#markets")
    assert {told[key] for key in ("profit", "profit_today", "drawdown", "equity")} == {None}
    assert told["markets"][0]["positions"][0]["profit"] is None
    stale = ("profit", "profit_today", "drawdown", "equity", "position_lots", "p_gate")
    assert not {f"metagate_{name}" for name in stale} & metrics(rig).keys()


def test_health_and_metrics_follow_the_worker(rig):
    web = client(rig.next_bar(BUY, seconds=6))
    assert web.get("/healthz").status_code == 200

    rig.clock.sleep(60)
    assert (web.get("/healthz").status_code, web.get("/healthz").json["state"]) == (503, "silent")
    assert metrics(rig)["metagate_connected"] == 0
    assert not {"metagate_equity", "metagate_profit"} & metrics(rig).keys()

    rig.worker.close()
    assert "<h2>Stopped" in web.get("/").text


def test_an_open_page_renews_itself_and_says_when_it_no_longer_can(rig, browser):
    page = browser.new_page()
    page.clock.install()
    with served(rig) as url:
        page.goto(url)
        page.wait_for_selector("body[data-drawn]")
        rig.command("pause")
        page.clock.fast_forward(16_000)
        page.wait_for_selector("#headline h2:text-is('Paused')")
        assert page.is_hidden("#outdated")
    page.clock.fast_forward(16_000)
    page.wait_for_selector("#outdated")


def test_a_queued_or_retried_training_shows_its_true_time(make_rig, browser):
    symbols = [SimulatedSymbol(hourly_bars(name)) for name in ("EURUSD", "GBPUSD")]
    rig = make_rig(instruments=symbols).start(bundles=False).run(10)
    with served(rig) as url:
        text = check_page(browser, url).inner_text("#markets")
    assert "running now" in text
    assert "queued behind EURUSD_H1" in text

    rig.trainings[0].fail()
    rig.run(10).trainings[1].succeed()
    first, second = read_status(rig.run(2).settings)["markets"]
    assert (first["training"], second["training"]) == ("retry", "scheduled")
    assert second["next_training"].startswith("2024-01-13T06:00")
    while not rig.worker.retraining.market:
        rig.run(1)
    started = datetime.fromisoformat(first["next_training"]).timestamp()
    assert rig.clock.time() - started == pytest.approx(1, abs=1.5)
