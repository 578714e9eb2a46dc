"""The terminal, the account behind it, and the host's clock."""

from collections.abc import Iterator, Sequence

from metagate.core.clock import Clock
from metagate.core.settings import Settings
from metagate.core.timeframes import HOUR, MINUTE
from metagate.core.zones import utc_offset
from metagate.daemon.broker.connection import BrokerConnection, WrongAccountError
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.doctor.finding import Finding

_WATCH_SECONDS = 5
_USUAL_OFFSET_HOURS = range(4)
_SET_CLOCK = "Set the host's time zone, and let it set its time automatically."


def check_account(connection: BrokerConnection, settings: Settings) -> Iterator[Finding]:
    try:
        connection.connect()
        refusal = ""
    except WrongAccountError as error:
        refusal = str(error)
    yield Finding("terminal", "ok", f"Build {connection.status.build}, connected to the broker.")
    if refusal:
        yield Finding("account", "fail", refusal)
    elif connection.real_money:
        only_proven = "Only a market with a proven verdict enters."
        yield Finding("account", "warn", f"The {connection.identity} is real money. {only_proven}")
    else:
        equity = f"{connection.account.equity:,.2f} {connection.account.currency}"
        yield Finding("account", "ok", f"The {connection.identity}, with {equity}.")

    missing = [Finding("trading", "fail", reason) for reason in connection.missing_permissions()]
    yield from missing or [Finding("trading", "ok", "The terminal and the account allow robots.")]
    symbols = [market.symbol for market in settings.markets]
    for symbol in dict.fromkeys(symbols):
        if connection.account.one_position_per_symbol and symbols.count(symbol) > 1:
            message = f"A netting or FIFO account cannot trade {symbol} in two markets. Keep one."
            yield Finding("account", "fail", message)


def check_clock(
    broker: Broker, symbols: Sequence[str], clock: Clock, server_zone: str | None
) -> Finding:
    """Only a quote that is seen to arrive tells the server's time."""
    last = {symbol: broker.quote(symbol) for symbol in symbols}
    deadline = clock.monotonic() + _WATCH_SECONDS
    while last and clock.monotonic() < deadline:
        clock.sleep(0.1)
        for symbol, before in last.items():
            if before.time and (quote := broker.quote(symbol)).time_ms != before.time_ms:
                return _judge_offset(quote.time - clock.time(), server_zone, clock.time())
    if any(quote.time - clock.time() > 15 * HOUR for quote in last.values()):
        return Finding("clock", "fail", f"The host's clock is behind the last quote. {_SET_CLOCK}")
    closed = "No quote arrived, so the host's clock is unchecked. Try again when a market is open."
    return Finding("clock", "warn", closed)


def _judge_offset(seconds: float, server_zone: str | None, now: float) -> Finding:
    """A server is whole hours from UTC, so whatever is left over is the host's error."""
    hours = round(seconds / HOUR)
    error = abs(seconds - hours * HOUR)
    if not -12 <= hours <= 14:
        return Finding(
            "clock", "fail", f"The host's clock is about {abs(hours):,} h off. {_SET_CLOCK}"
        )
    if error > MINUTE:
        wrong = f"The host's clock is off by {error / MINUTE:.0f} min or more."
        return Finding("clock", "fail", f"{wrong} {_SET_CLOCK}")
    offset = f"By the host's clock, the server keeps UTC{hours:+d}."
    if server_zone and utc_offset(server_zone, now) != hours * HOUR:
        return Finding("clock", "warn", f"{offset} Correct bars.server_zone, which says otherwise.")
    if hours in _USUAL_OFFSET_HOURS:
        return Finding("clock", "ok", offset)
    unusual = "Few brokers use that zone, so the host's clock may be wrong."
    return Finding("clock", "warn", f"{offset} {unusual} {_SET_CLOCK}")
