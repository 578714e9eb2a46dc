"""Sends alerts through Apprise: folded, batched, and each URL on a thread of its own."""

import logging
import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.logs import Alert, log

#: These are sent every time, even if they read like the one before.
_NEVER_FOLDED = {"fill", "halted", "verdict", "bundle_swapped", "summary"}
_MOST_WAITING = 500  # for a service that is down
_RETRY_SECONDS, _MOST_TRIES = (2.0, 300.0), 20  # about an hour
_BATCH_CHARACTERS = 900  # fits the services that cut a message short
_GATHER_SECONDS = 0.5  # markets that close together make one message
_CLOSING_SECONDS = 3.0
_WRONG_URL = (
    "Alert URL number {} is not one that Apprise knows. Write it like "
    "tgram://BOT_TOKEN/CHAT_ID, in METAGATE_ALERT_URLS or alerts.urls."
)


@dataclass(slots=True)
class _Fold:
    until: float
    latest: Alert
    repeats: int = 0


class RepeatFilter:
    """The first alert of a kind passes at once. Its repeats are later folded into one alert."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._folds: dict[tuple[str, str, str], _Fold] = {}

    def admits(self, alert: Alert, now: float) -> bool:
        if alert.event in _NEVER_FOLDED or not self._seconds:
            return True
        kind = (alert.event, alert.market, re.sub(r"\d[\d.,]*", "", alert.message))
        # Move it to the end, so that a flapping connection's last alert gives its true state.
        known = self._folds.pop(kind, None)
        self._folds[kind] = (
            _Fold(known.until, alert, known.repeats + 1)
            if known
            else _Fold(now + self._seconds, alert)
        )
        return known is None

    def due(self, now: float) -> list[Alert]:
        """Once any fold's time is up, the repeats of all kinds, in the order they last happened."""
        telling = any(fold.repeats and now >= fold.until for fold in self._folds.values())
        told = []
        for kind, fold in list(self._folds.items()):
            if telling and fold.repeats:
                times = "once more" if fold.repeats == 1 else f"{fold.repeats:,} more times"
                told.append(fold.latest._replace(message=f"{fold.latest.message} ({times})"))
                self._folds[kind] = _Fold(now + self._seconds, fold.latest)
            elif now >= fold.until:
                del self._folds[kind]
        return told


class Alerts:
    def __init__(self, urls: Sequence[str], fold_seconds: float) -> None:
        senders = dict(enumerate(_senders(urls), 1))
        self._channels = [_Channel(number, send) for number, send in senders.items() if send]
        self.faults = [_WRONG_URL.format(number) for number, send in senders.items() if not send]
        self._repeats, self._lock = RepeatFilter(fold_seconds), threading.Lock()

    def start(self) -> None:
        for channel in self._channels:
            channel.start()

    def add(self, alert: Alert) -> None:
        with self._lock:
            if self._channels and self._repeats.admits(alert, time.monotonic()):
                self._post([alert])

    def release(self) -> None:
        with self._lock:
            self._post(self._repeats.due(time.monotonic()))

    def close(self) -> None:
        """Waits a moment for what is still to be sent."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        for channel in self._channels:
            channel.close()
        for channel in self._channels:
            channel.join(max(deadline - time.monotonic(), 0))

    def _post(self, alerts: list[Alert]) -> None:
        for channel in self._channels if alerts else ():
            channel.post(alerts)


#: Takes the text and whether it tells of trouble. True if it arrived.
_Send = Callable[[str, bool], bool]


class _Channel(threading.Thread):
    """One service. What it cannot deliver waits, in order."""

    def __init__(self, number: int, send: _Send) -> None:
        super().__init__(daemon=True)
        self._number, self._send = number, send
        self._waiting: list[Alert] = []
        self._dropped, self._closing = 0, False
        self._changed = threading.Condition()

    def post(self, alerts: list[Alert]) -> None:
        with self._changed:
            self._waiting += alerts
            while len(self._waiting) > _MOST_WAITING:  # drop the oldest, routine ones first
                self._waiting.remove(min(self._waiting, key=lambda alert: alert.trouble))
                self._dropped += 1
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()

    def run(self) -> None:
        while batch := self._next_batch():
            if not self._deliver(batch):
                if self._closing:
                    return
                with self._changed:
                    self._dropped += len(batch)

    def _deliver(self, batch: list[Alert]) -> bool:
        """It gives up in the end, or one message that a service refuses would block the rest."""
        backoff = Backoff(*_RETRY_SECONDS)
        while not self._send("\n".join(map(_line, batch)), any(a.trouble for a in batch)):
            log.warning("alert_not_sent", url_number=self._number)
            backoff.fail(time.monotonic())
            with self._changed:
                self._changed.wait_for(lambda: self._closing, backoff.until - time.monotonic())
            if self._closing or backoff.failures == _MOST_TRIES:
                return False
        return True

    def _next_batch(self) -> list[Alert]:
        """Empty once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            self._changed.wait_for(lambda: self._closing, _GATHER_SECONDS)
            if self._dropped:
                message = f"Alerts that could not be sent: {self._dropped:,}. The log has them."
                self._waiting.insert(0, Alert("dropped", "", message, trouble=True))
                self._dropped = 0
            lengths = accumulate(len(_line(alert)) + 1 for alert in self._waiting)
            count = max(sum(length <= _BATCH_CHARACTERS for length in lengths), 1)
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            return batch


def _line(alert: Alert) -> str:
    return f"{alert.market}: {alert.message}" if alert.market else alert.message


def _senders(texts: Sequence[str]) -> list[_Send | None]:
    """One for each URL, or None if it is wrong. Spaces or commas part the URLs of one text."""
    if not texts:
        return []
    import apprise  # costs memory

    logging.getLogger("apprise").disabled = True  # its messages quote URLs

    def sender(url: str) -> _Send | None:
        service = apprise.Apprise()
        if not service.add(url):
            return None
        for plugin in service:  # a long summary is split, not refused
            plugin.overflow_mode = apprise.OverflowMode.SPLIT
        return lambda text, trouble: bool(
            service.notify(
                text,
                f"metagate on {socket.gethostname()}",
                apprise.NotifyType.WARNING if trouble else apprise.NotifyType.INFO,
                body_format=apprise.NotifyFormat.TEXT,  # so that HTML services escape it
            )
        )

    urls = [url for text in texts for url in re.split(r"[\s,]+(?=[\w+]+://)", text)]
    return [sender(url) for url in urls]
