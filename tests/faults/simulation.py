"""One seed: random faults for a while, then calm, then the audit."""

from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import DAY, HOUR
from metagate.simulator.constants import mt5 as codes
from metagate.simulator.terminal import Outcome, SimulatedAccount
from tests.faults.world import ACCOUNTS, Crash, World

# Written out from the vendor's list, apart from the daemon's own table.
MAY_FILL = (None, None, None, 10008, 10011, 10012, 10023, 10028, 10031, 10039, 10099)
NEVER_FILL = tuple(sorted(set(range(10004, 10047)) - {10005, 10009, 10010, 10037, *MAY_FILL}))
_STORM_SECONDS = 30 * 60
_ORDER_IS_NEAR, _SEAMS_AROUND_AN_ORDER = ("order_calc_margin", "before send"), 14


def simulate(seed):
    """The world as it ended, with its `trace` and its `audit.violations`."""
    world = World(seed, list(ACCOUNTS)[seed % len(ACCOUNTS)])
    storm = Storm(world)
    world.at_seam = storm.at_seam
    while world.clock.monotonic() < _STORM_SECONDS and not world.audit.violations:
        storm.between_steps()
        world.step()
        world.clock.sleep(storm.pause())
    if not world.audit.violations:
        storm.end()
        settle(world)
    world.close()
    return world


def settle(world):
    """With no more faults, each market must reach its target and the journal the truth."""
    audit, markets = world.audit, world.settings.markets

    def run_until_bars_open(bars, pause):
        for _ in range(bars):
            for _ in range(3):
                world.step()
                world.clock.sleep(1)
            while (left := -world.mt5.broker.now % 180) > pause:
                world.clock.sleep(pause)
                world.step()
            world.clock.sleep(left)
        for _ in range(3):
            world.step()
            world.clock.sleep(1)

    def aim(sides):
        for market, side in zip(markets, sides, strict=True):
            world.signals[market.name].forced[audit.closed_bar(market) + 1] = side

    sides = [world.random.choice((BUY, SELL, FLAT)) for _ in markets]
    aim(sides)
    run_until_bars_open(1 if audit.traces_are_timely else 4, 45)
    clear_up(world)
    run_until_bars_open(4, 90)
    world.command("resume")
    run_until_bars_open(1, 60)
    for market, side in zip(markets, sides, strict=True):
        audit.check_on_target(market, side, stopped_since=0)
    turned_at = world.mt5.broker.now - 180
    aim(sides := [-side or BUY for side in sides])
    run_until_bars_open(1, 60)
    for market, side in zip(markets, sides, strict=True):
        audit.check_on_target(market, side, stopped_since=turned_at)
    audit.check_journal(world.journal)


def clear_up(world):
    """Where someone else's position blocks ours, the user closes it, as the alert asks."""
    world.audit.look()
    if world.account.fifo or not world.account.hedging:
        for identifier in list(world.mt5.books.positions):
            if not world.audit.is_ours_alone(identifier):
                world.mt5.user.close(identifier)


class Storm:
    """Each seed has its own few kinds of trouble, so that none drowns out the others."""

    def __init__(self, world):
        self._world, self._mt5, self._draw = world, world.mt5, world.random
        self._faults, self._broker, draw = world.mt5.faults, world.mt5.broker, world.random
        # One seed in five breaks the assumption that an order shows within `settle_seconds`.
        world.audit.traces_are_timely = draw.random() > 0.2
        self._longest_wait = 28 if world.audit.traces_are_timely else 150
        kinds = [getattr(self, name) for name in dir(self) if name.startswith("fault_")]
        self._kinds = draw.sample(kinds, draw.randint(2, len(kinds)))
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
        if not self._world.engine:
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
        if self._draw.random() < self._rate / 20:
            self._world.command(self._draw.choice(("flatten", "pause")))
        elif self._draw.random() < 0.03:
            self._user_clears_up()

    def at_seam(self, name):
        draw = self._draw
        if name == "account_info":
            self._switch_is_unseen = False
        if name == "before send":
            self._before_send()
        elif name != "after send" and draw.random() < self._rate / 40:
            self._strike()
        if name in _ORDER_IS_NEAR and self._crash_in is None and draw.random() < self._crash_rate:
            self._crash_in = draw.randrange(_SEAMS_AROUND_AN_ORDER)
        if self._crash_in is not None:
            self._crash_in -= 1
            if self._crash_in < 0:
                self._crash_in, self._world.power_was_cut = None, draw.random() < 0.3
                self._world.note(f"{'power cut' if self._world.power_was_cut else 'crash'}: {name}")
                self._faults.outcomes.clear()
                raise Crash

    def end(self):
        self._world.note("the storm ends")
        self._world.at_seam = lambda name: None
        for _, undo in self._endings.values():
            undo()
        faults = self._faults
        faults.history_lag_seconds = faults.positions_lag_seconds = 0
        faults.algo_trading_off = False
        for staged in (faults.outcomes, faults.failing_calls, faults.blocking_calls):
            staged.clear()

    def _user_clears_up(self):
        if self._mt5.broker is self._broker:
            clear_up(self._world)
        self._world.command("resume")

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

    def _strike(self):
        fault = self._draw.choice(self._kinds)
        self._world.audit.look()
        self._world.note(fault.__name__)
        fault()

    def _for_a_while(self, name, switch):
        if name not in self._endings:
            switch(True)
            due = self._world.clock.monotonic() + self._draw.choice((1, 10, 40, 120))
            self._endings[name] = (due, lambda: switch(False))

    def _flag(self, owner, name, value=True):
        usual = getattr(owner, name)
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
        self._flag(self._world.disk, "full")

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
        if "offline" not in self._endings and self._mt5.sent:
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
