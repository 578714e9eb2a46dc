"""One alert a day, even when nothing happened: silence then means a dead host."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from metagate.core.settings import Settings
from metagate.core.timeframes import DAY, seconds_after_midnight
from metagate.daemon.monitor.running import folder_in_use, read_snapshot
from metagate.daemon.monitor.status import read_status
from metagate.daemon.runtime.logs import Alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.last_good_config import last_applied
from metagate.daemon.state.records import Position


class DailySummary:
    def __init__(self, settings: Settings, send: Callable[[Alert], None], now: float) -> None:
        self._settings, self._send = settings, send
        self._zone = ZoneInfo(settings.schedule.timezone)
        self._day = self._day_at(now)
        self._counted_until = 0  # server time

    def step(self, now: float) -> None:
        previous, self._day = self._day, self._day_at(now)
        if self._day > previous:
            self._send(self._summary())

    def _day_at(self, now: float) -> date:
        """The date, if days began at the time of the summary."""
        day_start = timedelta(seconds=seconds_after_midnight(self._settings.alerts.summary_time))
        return (datetime.fromtimestamp(now, self._zone) - day_start).date()

    def _summary(self) -> Alert:
        facts = read_status(last_applied(self._settings))
        trades, money = self._new_trades(), facts["currency"] or ""
        state = facts["headline"] + (" (dry run)" if facts["dry_run"] else "")
        lines = [
            f"Daily summary: {state}.",
            *facts["problems"],
            f"Closed trades: {len(trades):,}, for {sum(t.profit for t in trades):+,.2f} {money}",
        ]
        if facts["equity"] is not None:
            lines.append(f"Equity: {facts['equity']:,.2f} {money}")
        for market in facts["markets"]:
            held = ", ".join(f"{one['side']} {one['volume']:g}" for one in market["positions"])
            why = "" if facts["trouble"] else market["why"] or ""
            verdict = market["verdict"] or "no bundle"
            lines.append(f"{market['name']}: {held or 'no position'}, {verdict}. {why}")
        well = all(market["tone"] == "good" for market in facts["markets"])
        return Alert("summary", "", "\n".join(map(str.strip, lines)), trouble=not well)

    def _new_trades(self) -> list[Position]:
        """Those closed since the last summary. The first summary counts the last 24 hours."""
        with Journal.reading(folder_in_use(self._settings).journal) as journal:
            now = read_snapshot(self._settings).get("server_time") or 0
            since = self._counted_until or (now - DAY if now else float("inf"))
            trades = journal.trades(closed_after=since)
        self._counted_until = max([self._counted_until, now, *(t.exit_time for t in trades)])
        return trades
