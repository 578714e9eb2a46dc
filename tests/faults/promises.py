"""What the user was told, checked against what the daemon and the broker then do."""

import math

from metagate.core.timeframes import DAY, MINUTE

#: After any of these alerts, the user knows that a market may not be deciding.
_STALL_ALERTS = ("not_deciding", "market_failing", "disconnected")
_LONGEST_SILENT_STALL = 5 * MINUTE


class Promises:
    def __init__(self, world):
        self._world, self._audit, self._server = world, world.audit, world.mt5.broker
        self._paused = set()
        self._market_halts = {}  # by market: the alert
        self._account_halts = {}  # by name: the last server day that it holds for
        self._new_halts = []  # alerted in this step
        self._decided = {}  # by market: the newest bar
        self._overdue_since = {}  # by market: the time since which a closed bar has waited
        self._warned = set()
        self._latest_day = 0  # the server's clock can go back over midnight

    def command_begins(self, action, markets, halt=None):
        if halt:
            self._account_halts.pop(halt, None)
        elif action in ("resume", "adopt", "flatten"):
            for market in markets:
                self._market_halts.pop(market, None)
            if action == "resume":
                self._paused -= set(markets)

    def command_succeeded(self, action, markets):
        if action in ("pause", "flatten"):
            self._paused |= set(markets)
        if action == "flatten":
            for identifier, market in self._audit.held_within_reach():
                if market.name in markets:
                    self._audit.fail(f"flatten: it succeeded, and position {identifier} is open")

    def entering(self, market):
        if market.name in self._paused:
            self._audit.fail(f"pause: {market.name} enters")
        in_force = [last for last in self._account_halts.values() if self._day() <= last]
        if market.name in self._market_halts or in_force:
            self._audit.fail(f"halt: {market.name} enters")

    def journal_replaced(self):
        """Pauses and loss halts outlast it. A market's halt is worked out anew."""
        self._market_halts.clear()

    def daemon_starts(self):
        """The supervisor alerts each time, and the new worker needs its own time to notice."""
        self._overdue_since.clear()
        self._warned.clear()
        self._new_halts.clear()

    def hear(self, alert):
        if alert.event == "halted":
            self._new_halts.append(alert)
        elif alert.event in _STALL_ALERTS:
            markets = self._world.settings.markets
            self._warned |= {each.name for each in markets if alert.market in ("", each.name)}
        elif alert.event == "config_applied":
            self._overdue_since.clear()

    def decided(self, market, bar_time):
        self._decided[market.name] = max(bar_time, self._decided.get(market.name, 0))
        self._overdue_since.pop(market.name, None)
        self._warned.discard(market.name)

    def after_step(self):
        self._day()
        self._note_halts()
        engine, now = self._world.host.worker.engine, self._world.clock.monotonic()
        for market in self._world.settings.markets:
            name = market.name
            is_up_to_date = self._decided.get(name) == self._audit.closed_bar(market)
            if is_up_to_date or name in self._warned or name not in engine.strategies:
                self._overdue_since.pop(name, None)
            elif now - self._overdue_since.setdefault(name, now) > _LONGEST_SILENT_STALL:
                self._audit.fail(f"silence: {name} has stopped deciding, with no alert")

    def _note_halts(self):
        """A halt counts once it could be stored, unless a command to clear it is on its way."""
        host = self._world.host
        if self._new_halts and not host.worker.journal.trouble and not self._world.may_clear_halts:
            for alert in self._new_halts:
                if alert.market:
                    self._market_halts[alert.market] = alert
                elif "--halt drawdown" in alert.message:
                    self._account_halts["drawdown"] = math.inf
                else:
                    believed_day = host.worker.journal.account.day
                    self._account_halts["daily_loss"] = min(believed_day, self._day())
        self._new_halts.clear()

    def _day(self):
        self._latest_day = max(self._latest_day, self._server.furthest // DAY)
        return self._latest_day
