"""Opens the smallest position and closes it, on a demo account only."""

from metagate.core.clock import Clock
from metagate.core.errors import MetagateError
from metagate.core.rule import BUY, SELL
from metagate.core.settings import Settings
from metagate.daemon.broker.connection import Link
from metagate.daemon.broker.mt5 import Record, Terminal, side_of
from metagate.daemon.broker.retcodes import INVALID_FILL, Result, classify
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.execution.orders import fillings, level, market_request, price_for

MAGIC = 0x6D67_7465_7374  # "mgtest", beyond the numbers that markets derive from their names
_STOP_SHARE = 0.01  # of the price; in case this process dies before it closes
_TRIES = 3
_DEMO_ONLY = "Not sent: a test order is for a demo account only."


class _NotOpenedError(Exception):
    """Nothing was filled, for certain."""


class RoundTrip:
    def __init__(self, terminal: Terminal, link: Link, settings: Settings, clock: Clock) -> None:
        self._terminal, self._link, self._clock = terminal, link, clock
        self._settings = settings.terminal

    def run(self, symbol: str, daemon_runs: bool) -> Finding:
        if self._link.real:
            return Finding("test order", "fail", _DEMO_ONLY)
        try:
            others = [p for p in self._terminal.positions() if p.symbol == symbol]
            if self._link.one_per_symbol and (daemon_runs or any(p.magic != MAGIC for p in others)):
                raise _NotOpenedError(
                    f"This account could mix it with another {symbol} position. "
                    "Try again when there is none, with the daemon stopped."
                )
            # One that an interrupted test left behind is closed in place of a new one.
            held, *_ = self._ours(symbol) or self._open(symbol)
            self._close(symbol)
        except _NotOpenedError as error:
            return Finding("test order", "fail", str(error))
        except MetagateError as error:
            look = f"If the terminal shows a test position in {symbol}, close it."
            return Finding("test order", "fail", f"{error} {look}")
        done = f"Opened {held.volume:g} lots of {symbol} at {held.price_open:g}, and closed it."
        return Finding("test order", "ok", done)

    def _check_account(self) -> None:
        self._link.check()
        if self._link.real:
            raise MetagateError(_DEMO_ONLY)

    def _ours(self, symbol: str) -> list[Record]:
        return [p for p in self._terminal.positions() if (p.symbol, p.magic) == (symbol, MAGIC)]

    def _open(self, symbol: str) -> list[Record]:
        """An unknown outcome is never sent again."""
        spec = self._terminal.symbol(symbol)
        side = SELL if spec.trade_mode == 2 else BUY
        result, meaning = self._send(spec, side, spec.volume_min, ticket=0)
        if result in (Result.REFUSED, Result.RETRY):
            raise _NotOpenedError(f"The broker refused it: {meaning}. Mend that, and try again.")
        if not (self._await(symbol, held=True) and (opened := self._ours(symbol))):
            raise MetagateError(f"The answer was '{meaning}', but no position has appeared.")
        return opened

    def _close(self, symbol: str) -> None:
        """A close names its position, so sending it again cannot open another."""
        meaning = ""
        for _ in range(_TRIES):
            for held in self._ours(symbol):
                spec = self._terminal.symbol(symbol)
                _, meaning = self._send(spec, -side_of(held), held.volume, held.ticket)
            if self._await(symbol, held=False, share=1 / _TRIES):
                return
        raise MetagateError(f"It opened, but did not close: {meaning}.")

    def _send(self, spec: Record, side: int, volume: float, ticket: int) -> tuple[Result, str]:
        untried, retries = fillings(spec), _TRIES
        while True:
            self._check_account()
            tick = self._terminal.tick(spec.name)
            request = market_request(
                spec.name,
                side,
                volume,
                price_for(side, tick),
                MAGIC,
                untried[0],
                self._settings.deviation_points,
            )
            stop = level(spec, tick, side, -side, round(_STOP_SHARE * tick.bid / spec.point))
            extra = {"position": int(ticket)} if ticket else {"sl": stop}
            retcode = self._terminal.send(request | extra).retcode
            if retcode == INVALID_FILL and len(untried) > 1:
                del untried[0]
            elif classify(retcode)[0] is Result.RETRY and (retries := retries - 1):
                self._clock.sleep(1)
            else:
                return classify(retcode)

    def _await(self, symbol: str, held: bool, share: float = 1) -> bool:
        deadline = self._clock.monotonic() + self._settings.settle_seconds * share
        while bool(self._ours(symbol)) != held:
            if self._clock.monotonic() > deadline:
                return False
            self._clock.sleep(0.2)
        return True
