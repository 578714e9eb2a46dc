"""The faults of one seed, and what the user does meanwhile."""

from metagate.core.rule import BUY, SELL
from metagate.core.timeframes import DAY, HOUR, MINUTE
from metagate.simulator.constants import mt5 as codes
from metagate.simulator.terminal import Outcome, SimulatedAccount
from tests.faults.host import Crash
from tests.faults.world import VOLUMES

# Written out from the vendor's list, apart from the daemon's own table.
MAY_FILL = (None, None, None, 10008, 10011, 10012, 10023, 10028, 10031, 10039, 10099)
NEVER_FILL = tuple(sorted(set(range(10004, 10047)) - {10005, 10009, 10010, 10037, *MAY_FILL}))
STORM_SECONDS = 30 * MINUTE
_ORDER_IS_NEAR, _SEAMS_AROUND_AN_ORDER = ("order_calc_margin", "before send"), 14


def clear_up(world):
    """Where someone else's position blocks ours, the user closes it, as the alert asks."""
    world.audit.look()
    if world.account.fifo or not world.account.hedging:
        for identifier in list(world.mt5.books.positions):
            if not world.audit.is_ours_alone(identifier):
                world.mt5.user.close(identifier)


class Storm:
    """Each seed has its own few kinds of trouble, so that none drowns out the others.

    A `fault_` can strike at any call or commit. A `mishap_` comes between two steps.
    """

    def __init__(self, world):
        self._world, self._mt5, self._draw = world, world.mt5, world.random
        self._faults, self._broker, draw = world.mt5.faults, world.mt5.broker, world.random
        # One seed in five breaks the assumption that an order shows within `settle_seconds`.
        world.audit.traces_are_timely = draw.random() > 0.2
        self._longest_wait = 28 if world.audit.traces_are_timely else 150
        kinds = [getattr(self, name) for name in dir(self) if name.startswith("fault_")]
        mishaps = [getattr(self, name) for name in dir(self) if name.startswith("mishap_")]
        self._kinds = draw.sample(kinds, draw.randint(2, len(kinds)))
        self._mishaps = draw.sample(mishaps, draw.randint(0, len(mishaps)))
        self._host, self._backups = world.host, []
        self._journal_is_damaged, self._tied_after = False, 0
        self._waits_until = 0.0
        self._rate = draw.choice((0.02, 0.05, 0.15))
        self._order_rate, self._crash_rate = draw.choice((0.2, 0.6)), draw.choice((0, 0.1, 0.3))
        self._crash_in = None
        self._endings = {}  # by fault: when it ends, and how
        self._server_jumped = self._switch_is_unseen = False
        if draw.random() < 0.3:  # another robot's position
            market = world.settings.markets[-1]
            self._mt5.user.trade(market.symbol, draw.choice((BUY, SELL)), 0.1, 77)
        self.fault_lag()

    def pause(self):
        into_bar = self._broker.now % 60
        if not self._host.worker:
            return self._draw.choice((0.5, 1, 1, 5, 20, 100))
        pause = self._draw.choice((0.125, 0.5, 1, 3) if into_bar < 8 else (1, 5, 12, 20))
        return min(pause, 60 - into_bar)

    def between_steps(self):
        for name, (due, undo) in list(self._endings.items()):
            if due <= self._world.clock.monotonic():
                self._world.note(f"{name} ends")
                del self._endings[name]
                undo()
        if self._draw.random() < self._rate:
            self._strike()
        if self._mishaps and self._draw.random() < 0.015:
            self._strike(self._mishaps)
        # A user is likelier to step in while the daemon is down.
        if self._draw.random() < (self._rate / 20 if self._host.worker else 0.05):
            self._user_gets_out()
        elif self._draw.random() < 0.02:
            self._user_clears_up()

    def at_seam(self, name):
        draw = self._draw
        if name == "account_info":
            self._switch_is_unseen = False
        if name == "before send":
            self._before_send()
        elif name != "after send" and draw.random() < self._rate / 40:
            self._strike()
        if not self._host.in_daemon:
            return
        if name in _ORDER_IS_NEAR and self._crash_in is None and draw.random() < self._crash_rate:
            self._crash_in = draw.randrange(_SEAMS_AROUND_AN_ORDER)
        if self._crash_in is not None:
            self._crash_in -= 1
            if self._crash_in < 0:
                self._crash_in, self._host.power_is_cut = None, draw.random() < 0.3
                self._world.note(f"{'power cut' if self._host.power_is_cut else 'crash'}: {name}")
                self._faults.outcomes.clear()
                raise Crash

    def end(self):
        self._world.note("the storm ends")
        self._world.at_seam = lambda name: None
        for _, undo in self._endings.values():
            undo()
        self._faults.start_seconds = 0
        faults = self._faults
        faults.history_lag_seconds = faults.positions_lag_seconds = 0
        faults.algo_trading_off = False
        for staged in (faults.outcomes, faults.failing_calls, faults.blocking_calls):
            staged.clear()
        if self._journal_is_damaged:
            self.mishap_journal_is_lost()
        while self._world.clock.monotonic() < self._waits_until:
            self._world.step()
            self._world.clock.sleep(2 * MINUTE)

    def _user_gets_out(self):
        names = [None, None, *(market.name for market in self._world.settings.markets)]
        self._world.command(
            self._draw.choice(("flatten", "flatten", "pause")), self._draw.choice(names)
        )

    def _user_clears_up(self):
        if self._mt5.broker is self._broker:
            clear_up(self._world)
        if self._draw.random() < 0.5:
            self._world.command("adopt")
        self._world.command(
            "resume", halt=self._draw.choice((None, None, "daily_loss", "drawdown"))
        )

    def _before_send(self):
        draw = self._draw
        if self._switch_is_unseen and "account switch" in self._endings:
            self._endings.pop("account switch")[1]()  # nobody can close that last gap
        self._faults.outcomes.clear()
        if draw.random() > self._order_rate:
            return
        retcode = draw.choice(draw.choice((MAY_FILL, MAY_FILL, (10009, 10010), NEVER_FILL)))
        outcome = Outcome(retcode)
        if retcode not in NEVER_FILL:
            listed = draw.random() < 0.5
            delay = draw.uniform(0, 200 if listed and draw.random() < 0.2 else self._longest_wait)
            outcome = Outcome(
                retcode,
                fills=draw.choice((0.4, 1, 1) if retcode in (10009, 10010) else (0, 0, 0.4, 1, 1)),
                after_seconds=draw.choice((0, delay)),
                first_at_once=listed and draw.random() < 0.3,
                listed=listed,
                deals=draw.choice((1, 1, 3)),
                drops_stops=draw.random() < 0.1,
            )
        self._world.note(outcome)
        self._faults.outcomes.append(outcome)

    def _strike(self, kinds=None):
        fault = self._draw.choice(kinds or self._kinds)
        self._world.audit.look()
        self._world.note(fault.__name__)
        fault()

    def _for_a_while(self, name, switch):
        if name not in self._endings:
            switch(True)
            due = self._world.clock.monotonic() + self._draw.choice(
                (1, 1, 10, 10, 40, 40, 120, 120, 420)
            )
            self._endings[name] = (due, lambda: switch(False))

    def _flag(self, owner, name, value=True):
        usual = getattr(owner, name)
        self._world.note(f"{name} = {value}")
        self._for_a_while(name, lambda on: setattr(owner, name, value if on else usual))

    def _a_position(self):
        at_home = self._mt5.broker is self._broker
        held = list(self._broker.books.positions.values())
        return self._draw.choice(held) if held and at_home else None

    def _an_instrument(self):
        return self._mt5.instruments[self._draw.choice(self._world.settings.markets).symbol]

    def fault_lag(self):
        for name in ("history_lag_seconds", "positions_lag_seconds"):
            setattr(self._faults, name, self._draw.choice((0, 0, 1, self._longest_wait)))
            self._world.note(f"{name} = {getattr(self._faults, name)}")

    def fault_crash(self):
        self._crash_in = self._draw.randrange(5)

    def fault_pipe_breaks(self):
        self._faults.pipe_breaks += 1

    def fault_terminal_down(self):
        self._flag(self._faults, "terminal_down")

    def fault_broker_offline(self):
        if "account switch" not in self._endings:
            self._for_a_while("offline", lambda on: self._mt5.set_online(not on))

    def fault_call_fails(self):
        calls = ("positions_get", "orders_get", "history_deals_get", "history_orders_get")
        others = ("account_info", "symbol_info", "symbol_info_tick", "copy_rates_from_pos")
        self._faults.failing_calls[self._draw.choice(calls + others)] += self._draw.randint(1, 3)

    def fault_call_blocks(self):
        name = self._draw.choice(("positions_get", "orders_get", "history_deals_get"))
        self._faults.blocking_calls[name] = self._draw.choice((5, 70))

    def fault_algo_trading_off(self):
        self._flag(self._faults, self._draw.choice(("algo_trading_off", "api_trading_off")))

    def fault_short_or_stale_history(self):
        self._flag(self._faults, *self._draw.choice((("history_bars", 50), ("bars_behind", 1))))

    def fault_symbol_is_close_only(self):
        self._flag(self._an_instrument(), "trade_mode", codes.SYMBOL_TRADE_MODE_CLOSEONLY)

    def fault_disk_full(self):
        self._flag(self._host.disk, "full")

    def fault_host_clock_jumps(self):
        self._world.clock.jump(self._draw.choice((-1, 1)) * self._draw.choice((30, HOUR, 9 * DAY)))

    def fault_server_clock_jumps(self):
        clock = self._mt5.server_clock
        if not self._server_jumped:
            self._server_jumped = True
            if self._draw.random() < 0.5:
                clock.hours += 1
            else:
                self._flag(clock, "hours", clock.hours - 1)

    def fault_account_switch(self):
        def switch(away):
            self._mt5.switch_account(
                SimulatedAccount(login=1_000_900) if away else self._world.account
            )
            self._switch_is_unseen = True
            if away:
                self._mt5.user.trade("EURUSD", BUY, 0.1, self._world.settings.markets[0].magic)
            else:
                self._faults.algo_trading_off = False

        # A state folder is tied to an account by its first order.
        entries = [
            s for s in self._mt5.sent[self._tied_after :] if s.request.sl and s.request.volume
        ]
        if "offline" not in self._endings and entries and not self._journal_is_damaged:
            self._for_a_while("account switch", switch)

    def fault_user_trades(self):
        draw = self._draw
        side, volume = draw.choice((BUY, SELL)), draw.choice((0.01, 0.1, 0.3, 1.0))
        self._mt5.user.trade(self._an_instrument().name, side, volume, draw.choice((0, 0, 77)))

    def fault_user_closes(self):
        if held := self._a_position():
            self._mt5.user.close(held.identifier, self._draw.choice((None, None, 0.01)))

    def fault_user_removes_a_stop(self):
        if held := self._a_position():
            self._mt5.user.set_stops(held.identifier)

    def fault_user_moves_money(self):
        self._mt5.user.deposit(self._draw.choice((-5e4, 5e4)))

    def fault_margin_call(self):
        if held := self._a_position():
            self._broker.close(held, codes.DEAL_REASON_SO)

    def fault_swap_by_reopening(self):
        if held := self._a_position():
            self._broker.reopen(held)

    def fault_terminal_is_closed(self):
        self._faults.terminal_closed = True
        self._faults.start_seconds = self._draw.choice((5, 130, 200))

    def fault_python_integration_off(self):
        self._flag(self._faults, "python_integration_off")

    def fault_absurd_quote(self):
        quote = self._draw.choice(("zero", "crossed", "tenfold"))
        self._flag(self._an_instrument().bad_data, "quote", quote)

    def fault_absurd_time(self):
        name = self._draw.choice(("tick_ahead_seconds", "forming_bar_ahead_seconds"))
        self._flag(
            self._an_instrument().bad_data, name, self._draw.choice((30, 30, 400, -30)) * DAY
        )

    def fault_absurd_bar(self):
        """It stays in the history for good."""
        symbol = self._an_instrument()
        time = int(self._broker.furthest // 180 - self._draw.randrange(-1, 5)) * 180
        symbol.bad_data.bars[time] = self._draw.choice(({"low": 0.0}, {"high": 11.0}))

    def mishap_market_closes_early(self):
        closes = (self._broker.furthest // 180 + 1) * 180
        seconds = self._draw.choice((180, 540))
        self._mt5.back_office.remove_bars(self._an_instrument().name, closes, closes + seconds)
        self._wait_in_the_calm(seconds + 180)

    def mishap_bar_is_deleted(self):
        time = (self._broker.furthest // 180 - self._draw.randrange(4, 30)) * 180
        self._mt5.back_office.remove_bars(self._an_instrument().name, time, time + 180)

    def mishap_history_is_restamped(self):
        if self._draw.random() < 0.5:
            name, hour_ago = self._an_instrument().name, self._broker.furthest // 180 * 180 - HOUR
            self._mt5.back_office.restamp_past(name, 1, until=hour_ago)
        elif not self._server_jumped:
            self._server_jumped, hours = True, self._draw.choice((-1, 1))
            self._world.note(f"the server's zone moves by {hours:+} h")
            self._mt5.back_office.change_time_zone(hours)
            self._world.audit.restamped_seconds = hours * HOUR
            if hours < 0:  # the daemon alerts, and waits for bars that it has not decided on
                self._wait_in_the_calm(HOUR)

    def mishap_server_is_renamed(self):
        if self._mt5.broker is self._broker:
            self._mt5.back_office.rename_server(f"{self._world.account.server}2")

    def mishap_config_is_edited(self):
        world, market = self._world, self._draw.choice(self._world.settings.markets)
        volume = world.volumes[market.symbol, market.timeframe] = self._draw.choice(VOLUMES)
        world.audit.volumes[market.name].add(volume)
        self._host.save_config(world.config_text())

    def mishap_config_is_broken(self):
        """The broken file also has a volume that the audit does not allow."""
        text = self._world.config_text().replace("volume = ", "volume = 0.77 # ", 1)
        typos = (f"volme = 1\n{text}", f"{text}\n[[markets", text.replace('"M3"', '"M7"'), "")
        self._host.save_config(self._draw.choice(typos))

    def mishap_market_is_removed(self):
        self._world.removed.add(self._world.settings.markets[-1].name)
        self._host.save_config(self._world.config_text(markets=1))

    def mishap_disk_is_full_at_start_up(self):
        self._host.kill()
        self.fault_disk_full()

    def mishap_user_makes_a_backup(self):
        if not self._journal_is_damaged:
            self._backups.append(self._host.disk.synced)

    def mishap_journal_is_lost(self):
        """It is deleted or emptied, or an old backup is put in its place."""
        if self._stop_for_a_while():
            self._host.disk.restore(image := self._draw.choice([b"", b"", *self._backups * 3]))
            if not image and self._draw.random() < 0.5:
                self._host.folder.journal.touch()
            self._journal_is_damaged = False

    def mishap_journal_is_damaged(self):
        if self._host.disk.synced and not self._journal_is_damaged and self._stop_for_a_while():
            self._world.note(self._host.disk.damage(self._draw))
            self._journal_is_damaged = True

    def _stop_for_a_while(self):
        """Stops the daemon until the terminal shows what became of its last order."""
        if self._mt5.broker is not self._broker:  # a new journal would take on that account
            return False
        self._host.kill()
        self._world.clock.sleep(1)
        while self._mt5.books.working:
            self._world.clock.sleep(10)
        self._world.clock.sleep(self._longest_wait)
        self._world.audit.journal_replaced()
        self._world.promises.journal_replaced()
        self._tied_after = len(self._mt5.sent)
        return True

    def _wait_in_the_calm(self, seconds):
        self._waits_until = max(self._waits_until, self._world.clock.monotonic() + seconds)
