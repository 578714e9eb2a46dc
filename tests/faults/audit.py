"""The guarantees, checked against the broker's own books and never the daemon's beliefs."""

from bisect import bisect_right
from collections import defaultdict

from metagate.daemon.state.records import Deal, Position

_DEAL, _ENTRY_OUT, _ROLLOVER, _NOISE = 1, 1, 7, 1e-9
_PRACTICE = "metagate practice"
_ABSURD_MOVE = 0.04  # of the price; the widest true stop is under half of this


class Audit:
    def __init__(self, world):
        self._world, self._mt5, self._broker = world, world.mt5, world.mt5.broker
        self.markets = {market.magic: market for market in world.settings.markets}
        self.violations = []
        self.traces_are_timely = True  # every order shows somewhere within `settle_seconds`
        self._orders = {}  # by ticket: the daemon's request, and the closed bar that it acted on
        self._ours = {}  # the market and side of each position that one of its entries touched
        self._mixed = {}  # of those, the ones that foreign volume went into, and by which deal
        self._entries = {}  # by market and the closed bar that was acted on: the order that filled
        self._last_forced = {}  # by market and side: the closed bar when others last closed it
        self._barred = {}  # by market: the last such side and bar, of a position ours alone
        self.volumes = {market.name: {market.volume} for market in world.settings.markets}
        self.restamped_seconds = 0  # bars are known here by the times that they had at first
        self._practice = set()  # the positions that are practice trades
        self._ordered = {}  # by position: the volume of the entry that opened it
        self._forgotten = set()  # our positions from before the journal was last replaced
        self._sent_read, self._deals_read, self._acted_on = 0, set(), None
        self.begin_step()

    def fail(self, violation):
        self._world.note(f"VIOLATION: {violation}")
        self.violations.append(violation)

    def begin_step(self):
        """What the terminal shows now is what the daemon can be blamed for ignoring."""
        self.look()
        books = self._broker.books
        if not self._broker.offline:
            books.hear(self._broker.utc)
        self._shown = {held.identifier for held in books.heard_positions()}
        self._shown_with_stop = {p.identifier for p in books.heard_positions() if p.sl_points}
        lagging = {change.identifier for change in books.unheard}
        # While history lags, only the list can tell; beyond `settle_seconds` it cannot say who.
        self._known_mixed = {
            identifier
            for identifier, deal in self._mixed.items()
            if identifier not in lagging
            and (self.traces_are_timely or deal not in books.deals.unheard)
        }
        self._step_bars = {magic: self.closed_bar(m) for magic, m in self.markets.items()}

    def closed_bar(self, market, at=None):
        """The open time of the market's newest closed bar, now or at a server time."""
        feed = self._mt5.instruments[market.symbol].feed
        series = feed.series(market.timeframe)
        bar = feed.at(at or self._broker.furthest).step // 4
        return series.times[bisect_right(series.first_bars, bar) - 2] - self.restamped_seconds

    def journal_replaced(self):
        """The daemon no longer knows what it did before, but must still not double a position."""
        self.look()
        self._forgotten |= self._ours.keys()
        self._entries.clear()
        self._barred.clear()

    def held_within_reach(self):
        """Our open positions with their markets, but for those that nothing can reveal yet."""
        self.look()
        books = self._broker.books
        shown = {held.identifier for held in books.heard_positions()}
        for identifier in filter(self.is_ours_alone, books.positions):
            if self.traces_are_timely or identifier in shown & self._shown:
                yield identifier, self._ours[identifier][0]

    def sending(self, request, *, by_command=False):
        self.look()
        if self._mt5.broker is not self._broker:
            self.fail("an order went to another account")
        elif "position" in request:
            self._touching(request, by_command)
        elif request["action"] == _DEAL:
            self._entering(request)

    def look(self):
        self._broker.catch_up()
        books = self._broker.books
        for sent in self._mt5.sent[self._sent_read :]:
            if sent.order and sent.request.action == _DEAL:
                self._orders[sent.order] = (sent.request, self._acted_on)
        self._sent_read = len(self._mt5.sent)
        if len(books.deals.records) > len(self._deals_read):
            for deal in sorted(d for d in books.deals.records if d.ticket not in self._deals_read):
                self._read(deal)
        exposure, ordered = defaultdict(float), defaultdict(float)
        for identifier, held in books.positions.items():
            if identifier in self._ours and identifier not in self._mixed:
                name = self._ours[identifier][0].name
                exposure[name] += held.volume
                ordered[name] = max(ordered[name], self._ordered[identifier])
        for name, volume in exposure.items():
            if volume > ordered[name] + _NOISE and self.traces_are_timely:
                self.fail(f"exposure: {name} holds {volume:g}, not {ordered[name]:g}")

    def is_ours_alone(self, identifier):
        return identifier in self._ours and identifier not in self._mixed

    def check_on_target(self, market, side, *, stopped_since):
        """Flat will do if that side was stopped out or closed by hand since that server time."""
        self.look()
        held = [
            position
            for identifier, position in self._broker.books.positions.items()
            if identifier in self._ours and self._ours[identifier][0] is market
        ]
        # Late history can bring the news of two such exits in either order.
        excused = self._last_forced.get((market.name, side), -1) >= stopped_since
        if [p.side for p in held] != [side] * abs(side) and not (excused and not held):
            self.fail(f"target: {market.name} holds {[p.side for p in held]}, not {side}")
        if any(p.volume > self._ordered[p.identifier] + _NOISE for p in held):
            self.fail(f"exposure: {market.name} ends above its volume")
        if not all(position.sl_points for position in held):
            self.fail(f"stop: {market.name} holds a position without one")

    def check_journal(self, journal):
        self.look()
        books = self._broker.books
        booked = {deal.ticket: deal for deal in journal.records(Deal)}
        positions = {position.id: position for position in journal.records(Position)}
        # A position that came and went in the time that a replaced journal lacks stays unknown.
        lost = self._forgotten - positions.keys() - books.positions.keys()
        for deal in books.deals.records:
            if deal.position_id in lost:
                continue
            row = booked.pop(deal.ticket, None)
            ours = deal.order in self._orders
            if not row:
                if ours or self.is_ours_alone(deal.position_id):
                    self.fail(f"journal: deal {deal.ticket} is missing")
            elif deal.position_id not in self._ours:
                self.fail(f"journal: deal {deal.ticket} is someone else's")
            elif (row.position, row.volume, row.price, row.commission, row.swap, row.profit) != (
                deal.position_id, deal.volume, deal.price, deal.commission, deal.swap, deal.profit
            ) or ours != (row.cause == "order"):  # fmt: skip
                self.fail(f"journal: {row} is not {deal}")
        if booked or positions.keys() != self._ours.keys() - lost:
            self.fail(f"journal: it has positions {list(positions)}, not {list(self._ours)}")
        for identifier, row in positions.items():
            if self.is_ours_alone(identifier):
                deals = books.deals.by_position[identifier]
                profit = sum(deal.profit + deal.commission + deal.swap for deal in deals)
                state = "open" if identifier in books.positions else "closed"
                market, side = self._ours[identifier]
                wrong = (row.state, row.market, row.side) != (state, market.name, side)
                if wrong or abs(row.profit - profit) > 1e-6:
                    self.fail(f"journal: {row} should be {state} with {profit:g}")

    def _entering(self, request):
        market, side = self.markets[request["magic"]], 1 - 2 * request["type"]
        signals, account = self._world.signals[market.name], self._broker.account
        bars = {self._step_bars[market.magic], self.closed_bar(market)}
        # A blocked call can carry a step into the next bar, which leaves it unclear.
        self._acted_on = min(bars) if len(bars) == 1 else None
        practice = request["comment"] == _PRACTICE
        if (0 if practice else side) not in {signals[bar] for bar in bars}:
            self.fail(f"exposure: {market.name} enters against its signal")
        if (
            request["volume"] not in ({0.01} if practice else self.volumes[market.name])
            or not request["sl"]
        ):
            self.fail(f"an entry has the wrong size or no stop: {request}")
        symbol = self._mt5.instruments[market.symbol]
        bid, _ = symbol.prices(self._broker.quote(symbol))
        if max(abs(request[level] - bid) for level in ("price", "sl")) > _ABSURD_MOVE * bid:
            self.fail(f"price: an entry's price or stop is absurd: {request}")
        barred, since = self._barred.get(market.name, (0, 0))
        span = range(since, max(bars) + 1, market.timeframe.seconds)
        if side == barred and all(signals[bar] == side for bar in span) and self.traces_are_timely:
            self.fail(f"exposure: {market.name} enters again on the signal that was stopped out")
        if account.fifo or not account.hedging:
            for held in self._broker.books.on(self._mt5.instruments[market.symbol]):
                if held.identifier in self._shown and not self.is_ours_alone(held.identifier):
                    self.fail(f"foreign: an entry beside position {held.identifier}")

    def _touching(self, request, by_command):
        held = self._broker.books.by_ticket(request["position"])
        if not held:
            return
        is_mixed = held.identifier in self._known_mixed
        if is_mixed and by_command:  # `flatten` may close what others have only reduced
            deals = self._broker.books.deals.by_position[held.identifier]
            foreign = [d for d in deals if d.order not in self._orders and d.reason != _ROLLOVER]
            is_mixed = any(deal.entry != _ENTRY_OUT for deal in foreign)
        if held.identifier not in self._ours or is_mixed:
            self.fail(f"foreign: a request names position {held.identifier}")
        # A stop that the terminal shows as missing is set where the broker allows it just then.
        if "sl" in request and held.sl_points and held.identifier in self._shown_with_stop:
            stop_points = round(request["sl"] * held.instrument.scale)
            if not stop_points or held.side * (stop_points - held.sl_points) < 0:
                self.fail(f"stop: that of position {held.identifier} is loosened")

    def _read(self, deal):
        self._deals_read.add(deal.ticket)
        identifier, (request, bar) = deal.position_id, self._orders.get(deal.order, (None, None))
        if request and not request.position:
            if bar and self._entries.setdefault((request.magic, bar), deal.order) != deal.order:
                self.fail("exposure: two entries were filled on one signal")
            if identifier != deal.order:  # netted into a position that was there
                if not self.is_ours_alone(identifier):
                    self._mixed.setdefault(identifier, deal.ticket)
                elif self.traces_are_timely:
                    self.fail(f"exposure: a second entry went into position {identifier}")
            if request.comment == _PRACTICE:
                self._practice.add(identifier)
            self._ordered.setdefault(identifier, request.volume)
            self._ours.setdefault(identifier, (self.markets[request.magic], 1 - 2 * deal.type))
        elif not request and identifier in self._ours and deal.reason != _ROLLOVER:
            market, side = self._ours[identifier]
            deals = [d for d in self._broker.books.deals.by_position[identifier] if d <= deal]
            ends = abs(sum(d.volume * (1 - 2 * d.type) for d in deals)) < _NOISE
            by_robot = deal.reason == 3
            if not self._broker.account.hedging and (by_robot or not ends):
                self._mixed.setdefault(identifier, deal.ticket)
            if ends:
                self._last_forced[market.name, side] = self.closed_bar(market)
                if identifier not in {*self._mixed, *self._practice, *self._forgotten}:
                    self._barred[market.name] = (side, self.closed_bar(market, deal.time))
