import socket
import subprocess
import sys

import pytest
import requests

from metagate.core.costs import Costs
from metagate.core.errors import InputError
from metagate.core.rule import BUY, FLAT
from metagate.core.settings import Secrets, Settings
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.costs import costs_paid
from metagate.daemon.monitor.service import Monitor
from metagate.daemon.monitor.status import read_status
from metagate.daemon.monitor.web import build_app
from metagate.daemon.state.last_good_config import keep_as_last_good
from metagate.simulator.terminal import SimulatedSymbol
from tests.daemon.monitor.servers import client, eventually, listens
from tests.daemon.rig import hourly_bars


def test_the_page_answers_before_the_first_start_and_names_a_damaged_journal(make_rig):
    rig = make_rig()
    assert "None yet" in client(rig).get("/").text
    rig.settings.state_dir.mkdir()
    (rig.settings.state_dir / "journal.sqlite").write_bytes(b"rubbish" * 99)
    reply = client(rig).get("/healthz")
    assert (reply.status_code, "is damaged" in reply.text) == (503, True)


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
    paths = ("/report/..", "/report/..%5C..", "/report/EURUSD_H1", "/static/pages.py", "/market/..")
    assert {web.get(path).status_code for path in paths} == {404}


def test_beyond_loopback_every_route_needs_the_token(make_rig):
    rig = make_rig({"monitor": {"host": "0.0.0.0"}}).start()
    with pytest.raises(InputError, match="METAGATE_TOKEN"):
        Monitor(rig.settings, Secrets(), None).require_no_faults()

    web = client(rig, "s3crét")
    for path in ("/", "/healthz", "/metrics", "/report/EURUSD_H1", "/market/EURUSD_H1"):
        assert {web.get(path, auth=auth).status_code for auth in (None, ("me", "wrong"))} == {401}
    assert "s3cr" not in web.get("/", auth=("me", "s3crét")).text
    assert web.get("/", auth=("me", "s3crét")).status_code == 200


@pytest.mark.parametrize("token", ["abc==", "a=b", "a=b=c, d", '=x"y'])
def test_a_bearer_token_may_hold_any_sign(rig, token):
    def status(offered):
        return web.get("/metrics", headers={"Authorization": f"Bearer {offered}"}).status_code

    web = client(rig, token)
    assert (status(token), status(token[:-1]), status("")) == (200, 401, 401)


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


def test_with_no_port_set_a_second_daemon_takes_the_next_and_says_so(make_rig, monkeypatch):
    rig = make_rig()
    with socket.create_server(("127.0.0.1", 0)) as first_daemon:
        port = first_daemon.getsockname()[1]
        monkeypatch.setattr("metagate.daemon.monitor.server.USUAL_PORT", port)
        with Monitor(rig.settings, Secrets(), None):
            (message,) = eventually(lambda: rig.heard("page_moved"))
            page = read_status(rig.settings)["page"]

            assert message.endswith(page)
            assert f":{port}/" not in page
            assert requests.get(f"{page}metrics", timeout=10).ok


def test_no_page_is_served_while_its_token_cannot_be_read(make_rig, monkeypatch):
    monkeypatch.setattr("metagate.daemon.monitor.server.Server", pytest.fail)

    assert Monitor(make_rig().settings, Secrets(), None, "It is spoilt.").faults == [
        "It is spoilt."
    ]


def test_costs_paid_are_the_broker_s_and_costs_assumed_the_bundle_s(make_rig):
    real = Costs(spread_floor=25e-5, commission=7e-5, slippage=2e-5, swap_long=-6e-5)
    rig = make_rig(instruments=[SimulatedSymbol(hourly_bars(), real)])
    rig.start(costs=Costs(10e-5, swap_long=-1e-5)).next_bar(BUY)
    rig.skip_to(rig.server_time + 86_400).next_bar(FLAT)

    costs = costs_paid(rig.journal, rig.journal.trades(), rig.strategy.bundle.manifest)

    assert [cost[1:] for cost in costs] == [(25, 10), (2, 0), (7, 0), (6, 1)]


def test_the_supervisor_and_its_pages_load_no_large_library():
    modules = "metagate.api.run, metagate.daemon.monitor.service, metagate.daemon.monitor.server"
    script = f"import sys, {modules}; print({{'numpy', 'plotly', 'rich'}} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_pages_follow_a_config_that_was_reloaded(make_rig):
    rig = make_rig(instruments=[SimulatedSymbol(hourly_bars(s)) for s in ("EURUSD", "GBPUSD")])
    started_with = Settings(**rig.config | {"markets": rig.config["markets"][:1]})
    web = build_app(started_with, "", Comparison(None)).test_client()

    keep_as_last_good(rig.start().settings)

    assert "Made for a test." in web.get("/market/GBPUSD_H1").text
