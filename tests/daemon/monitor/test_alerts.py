import logging
import time
from datetime import UTC, datetime

import pytest

from metagate.core.errors import InputError
from metagate.core.rule import BUY, FLAT
from metagate.core.settings import Secrets, Settings
from metagate.core.timeframes import HOUR
from metagate.daemon.monitor import alerts
from metagate.daemon.monitor.alerts import RepeatFilter
from metagate.daemon.monitor.heartbeat import Heartbeat
from metagate.daemon.monitor.service import Monitor
from metagate.daemon.monitor.summary import DailySummary
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.logs import Alert
from tests.daemon.monitor.servers import eventually, receiving

LOST = Alert("disconnected", "", "No answer for 30 s.", trouble=True)
BACK = Alert("connected", "", "Connected again.", trouble=False)
FILL = Alert("fill", "EURUSD_H1", "Bought 0.1 EURUSD at 1.1.", trouble=False)


def monitor(tmp_path, fold_minutes=30, **secrets):
    config = {"monitor": {"enabled": False}, "alerts": {"fold_minutes": fold_minutes}}
    return Monitor(Settings(state_dir=tmp_path, **config), Secrets(**secrets), compare=None)


def test_a_flapping_connection_is_told_once_and_then_counted_with_the_true_state_last():
    repeats = RepeatFilter(60)
    events = [LOST, BACK, LOST._replace(message="No answer for 45 s."), BACK, LOST]

    assert [repeats.admits(alert, now) for now, alert in enumerate(events)] == [1, 1, 0, 0, 0]
    assert repeats.due(59) == []
    told = [alert.message for alert in repeats.due(60)]
    assert told == ["Connected again. (once more)", "No answer for 30 s. (2 more times)"]
    assert repeats.due(120) == []
    assert repeats.admits(LOST, 121)


def test_fills_and_other_markets_are_never_folded():
    repeats = RepeatFilter(60)
    assert all(repeats.admits(alert, 0) for alert in (FILL, FILL, LOST, LOST._replace(market="X")))


def test_alerts_arrive_in_order_with_their_repeats_folded(tmp_path, receiver):
    with monitor(tmp_path, 0.005, alert_urls=f"json://{receiver.address}/x") as watching:
        for alert in (LOST, LOST, LOST, *[FILL] * 50):
            watching.on_alert(alert)
        eventually(lambda: "No answer for 30 s. (2 more times)" in receiver.lines)

    assert receiver.lines[:2] == ["The daemon has started.", "No answer for 30 s."]
    assert receiver.lines.count("EURUSD_H1: Bought 0.1 EURUSD at 1.1.") == 50
    assert "has stopped" in receiver.lines[-1]
    assert len(receiver.calls) < 10


def test_a_service_that_hangs_or_fails_delays_no_other_and_loses_nothing(
    tmp_path, receiver, caplog
):
    caplog.set_level(logging.DEBUG, "apprise")
    logs.configure(tmp_path / "log")
    with receiving() as broken:
        broken.status = 500
        broken.answering.clear()
        urls = f"json://me:s3cret@{broken.address}/s3cret, json://{receiver.address}"
        with monitor(tmp_path, alert_urls=urls) as watching:
            watching.on_alert(LOST)
            eventually(lambda: LOST.message in receiver.lines and broken.calls)
            broken.status = 200
            broken.answering.set()
            eventually(lambda: LOST.message in broken.lines)
    logs.configure()

    logged = (tmp_path / "log").read_text(encoding="utf-8")
    assert "alert_not_sent" in logged
    assert "s3cret" not in logged + caplog.text


def test_a_message_that_is_always_refused_does_not_block_the_next(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(alerts, "_RETRY_SECONDS", (0.001, 0.001))
    receiver.status = 400
    with monitor(tmp_path, alert_urls=f"json://{receiver.address}") as watching:
        eventually(lambda: len(receiver.calls) >= 20)
        receiver.status = 200
        watching.on_alert(LOST)
        eventually(lambda: LOST.message in receiver.lines)
    assert receiver.lines[0] == "Alerts that could not be sent: 1. The log has them."


def test_a_long_summary_is_split_to_the_service_s_limit(tmp_path, receiver):
    lines = [f"Market {number}: flat, unproven." for number in range(2_000)]
    with monitor(tmp_path, alert_urls=f"json://{receiver.address}") as watching:
        watching.on_alert(Alert("summary", "", "\n".join(lines), trouble=False))
        eventually(lambda: lines[-1] in receiver.lines)
    assert max(len(body["message"]) for *_, body in receiver.calls) <= 32_768


def test_the_mistake_that_stops_the_daemon_is_sent(tmp_path, receiver):
    watching = monitor(tmp_path, alert_urls=f"json://{receiver.address}")
    with pytest.raises(InputError), watching:
        raise InputError("This is a real account.")
    assert receiver.lines[-1].endswith("This is a real account.")


@pytest.mark.parametrize("url", ["nothing://s3cret", "s3cret", "http://[s3cret", "file:///s3cret"])
@pytest.mark.parametrize("name", ["alert_urls", "heartbeat_url"])
def test_a_wrong_url_is_refused_without_being_shown(tmp_path, name, url):
    with pytest.raises(InputError, match=f"METAGATE_{name.upper()}") as refusal:
        monitor(tmp_path, **{name: url}).require_no_faults()
    assert "s3cret" not in str(refusal.value)


def test_the_heartbeat_stops_when_the_worker_does(make_rig, receiver, tmp_path):
    rig = make_rig({"monitor": {"heartbeat_seconds": 1e-9}}).start()
    logs.configure(tmp_path / "log")
    heartbeat = Heartbeat(rig.settings, f"http://{receiver.address}/s3cret")
    receiver.status = 404
    heartbeat.step()
    rig.clock.sleep(60)
    time.sleep(0.02)  # a tick of Windows' clock
    heartbeat.step()
    logs.configure()

    logged = (tmp_path / "log").read_text(encoding="utf-8")
    assert [path for _, path, _ in receiver.calls] == ["/s3cret"]
    assert "HTTP 404" in logged
    assert "s3cret" not in logged


def test_one_summary_a_day_counts_each_trade_once(make_rig):
    zone = {"schedule": {"timezone": "Asia/Tokyo"}, "alerts": {"summary_time": "7:30"}}
    rig, sent = make_rig(zone).start(), []
    due = datetime(2024, 1, 9, 22, 30, tzinfo=UTC).timestamp()
    summary = DailySummary(rig.settings, sent.append, due - HOUR)
    rig.next_bar(BUY).next_bar(FLAT).next_bar(BUY, seconds=6)
    (trade,) = rig.journal.trades()

    for now in (due - 1, due, due + 1, due + 23 * HOUR, due + 24 * HOUR):
        summary.step(now)

    first, second = (alert.message for alert in sent)
    assert f"Closed trades: 1, for {trade.profit:+,.2f} USD" in first
    assert "EURUSD_H1: buy 0.1, unproven." in first
    assert "Closed trades: 0" in second


def test_a_wrong_url_leaves_the_others_working(tmp_path, receiver):
    urls = f"nothing://here json://{receiver.address}/"
    with monitor(tmp_path, alert_urls=urls, heartbeat_url="nothing") as watching:
        eventually(lambda: "The daemon has started." in receiver.lines)
    assert len(watching.faults) == 2
