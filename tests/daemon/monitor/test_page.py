import json
import socket
import sys
from contextlib import contextmanager

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from metagate.core.costs import Costs
from metagate.core.errors import InputError
from metagate.core.manifest import Verdict
from metagate.core.registry import REPORT
from metagate.core.rule import BUY, FLAT
from metagate.core.settings import Secrets, Settings
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.costs import costs_paid
from metagate.daemon.monitor.service import Monitor
from metagate.daemon.monitor.web import build_app
from metagate.daemon.runtime.child import Child
from metagate.simulator.terminal import SimulatedSymbol
from tests.browser import HOSTILE, check_page
from tests.daemon.monitor.servers import eventually, free_port
from tests.daemon.rig import hourly_bars


def printing(markets):
    return lambda: Child([sys.executable, "-c", f"print({json.dumps({'markets': markets})!r})"])


def client(rig, token=""):
    return build_app(rig.settings, token, Comparison(printing({}))).test_client()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def served(rig, compare):
    rig.config["monitor"] = {"port": (port := free_port())}
    with Monitor(rig.settings, Secrets(), compare):
        eventually(lambda: listens(port))
        yield f"http://127.0.0.1:{port}/"


def test_the_page_shows_the_daemon_and_keeps_the_broker_s_text_as_text(make_rig, browser):
    market = {"symbol": "EURUSD", "timeframe": "H1", "volume": 0.1, "name": "EUR#USD+"}
    rig = make_rig({"markets": [market]})
    rig.start(verdict=Verdict(outcome="losing", reasons=[HOSTILE]))
    rig.next_bar(BUY).next_bar((0.25, 0.125)).next_bar(BUY, seconds=6)
    rig.strategy.record_outcome(HOSTILE)
    rig.run(1)
    (rig.store().folder / rig.store().resolve(None) / REPORT).write_bytes(b"<p>The report")

    with served(rig, printing({"EUR#USD+": {"note": "From the tester."}})) as url:
        eventually(lambda: "From the tester." in requests.get(url).text)
        page = check_page(browser, url)
        text = page.inner_text("main")
        page.get_by_text("Read its report").click()
        assert page.inner_text("p") == "The report"

    for expected in ("Running", "buy 0.1", "0.250\t0.125", "The gate is shut.", "2024-01-13 06:00"):
        assert expected in text
    assert text.count(HOSTILE) == 2


def test_health_and_metrics_follow_the_worker(rig):
    def measured():
        families = text_string_to_metric_families(web.get("/metrics").text)
        return {sample.name: sample.value for family in families for sample in family.samples}

    web = client(rig.next_bar(BUY, seconds=6))
    assert web.get("/healthz").status_code == 200
    assert measured().items() >= {"metagate_connected": 1, "metagate_position_lots": 0.1}.items()

    rig.clock.sleep(60)
    assert (web.get("/healthz").status_code, web.get("/healthz").json["state"]) == (503, "silent")
    assert measured()["metagate_connected"] == 0

    rig.worker.close()
    assert "Stopped" in web.get("/").text
    assert "metagate_equity" not in measured()


def test_the_page_answers_before_the_first_start_and_names_a_damaged_journal(make_rig):
    rig = make_rig()
    assert "None yet" in client(rig).get("/").text
    rig.settings.state_dir.mkdir()
    (rig.settings.state_dir / "journal.sqlite").write_bytes(b"rubbish" * 99)
    reply = client(rig).get("/healthz")
    assert (reply.status_code, "Cannot open the journal" in reply.text) == (503, True)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:1", "127.0.0.1", "[::1]:8765", "VPS.example")),
        *((host, 403) for host in ("other.example", "127.0.0.1.example", "a@localhost", "[", "")),
    ],
)
def test_only_our_own_host_names_are_answered(make_rig, host, status):
    web = client(make_rig({"monitor": {"hostnames": ["vps.example"]}}))
    assert web.get("/metrics", environ_overrides={"HTTP_HOST": host}).status_code == status


def test_nothing_can_be_changed_and_no_other_file_is_served(rig):
    web = client(rig)
    assert {web.open("/", method=verb).status_code for verb in ("POST", "PUT", "DELETE")} == {405}
    paths = ("/report/..", "/report/..%5C..", "/report/EURUSD_H1", "/static/pages.py")
    assert {web.get(path).status_code for path in paths} == {404}


def test_beyond_loopback_every_route_needs_the_token(make_rig):
    rig = make_rig({"monitor": {"host": "0.0.0.0"}}).start()
    with pytest.raises(InputError, match="METAGATE_TOKEN"):
        Monitor(rig.settings, Secrets(), None)

    web = client(rig, "s3crét")
    for path in ("/", "/healthz", "/metrics", "/report/EURUSD_H1"):
        assert {web.get(path, auth=auth).status_code for auth in (None, ("me", "wrong"))} == {401}
    assert "s3cr" not in web.get("/", auth=("me", "s3crét")).text
    assert web.get("/", auth=("me", "s3crét")).status_code == 200
    bearer = {"Authorization": "Bearer abc=="}
    assert client(rig, "abc==").get("/metrics", headers=bearer).status_code == 200


def test_a_busy_port_is_told_once_and_waited_for_and_slow_clients_block_nobody(make_rig):
    rig, squatter = make_rig(), socket.create_server(("127.0.0.1", 0))
    port = squatter.getsockname()[1]
    with Monitor(Settings(**rig.config, monitor={"port": port}), Secrets(), None):
        eventually(lambda: rig.heard("page_unavailable"))
        squatter.close()
        eventually(lambda: listens(port))
        slow = [socket.create_connection(("127.0.0.1", port)) for _ in range(20)]
        for connection in slow:
            connection.sendall(b"GET / HT")
        assert requests.get(f"http://127.0.0.1:{port}/metrics", timeout=10).ok
        for connection in slow:
            connection.close()
    assert len(rig.heard("page_unavailable")) == 1
    assert not listens(port)


def test_costs_paid_are_the_broker_s_and_costs_assumed_the_bundle_s(make_rig):
    real = Costs(spread_floor=25e-5, commission=7e-5, slippage=2e-5, swap_long=-6e-5)
    rig = make_rig(instruments=[SimulatedSymbol(hourly_bars(), real)])
    rig.start(costs=Costs(10e-5, swap_long=-1e-5)).next_bar(BUY)
    rig.skip_to(rig.server_time + 86_400).next_bar(FLAT)

    costs = costs_paid(rig.journal, rig.journal.trades(), rig.strategy.bundle.manifest)

    assert [cost[1:] for cost in costs] == [(25, 10), (2, 0), (7, 0), (6, 1)]
