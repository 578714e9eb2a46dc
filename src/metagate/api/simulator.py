"""Generated markets and a simulated terminal, to try anything without real ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from metagate.core.bars import Bars
from metagate.core.errors import InputError, suggestion
from metagate.core.timeframes import DAY, Timeframe, to_datetime
from metagate.simulator.clock import RunningClock, ServerClock
from metagate.simulator.markets import generate
from metagate.simulator.remote import serve
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol, SimulatedTerminal

_PAST_BARS, _FUTURE_BARS = 20_000, 20_000
_MOST_BARS = 1_000_000
_TIMEFRAMES = [timeframe for timeframe in Timeframe if timeframe.seconds <= DAY]


def generate_bars(count: int, *, edge: float = 0.0, seed: int = 0, symbol: str = "DEMO") -> Bars:
    """Hourly bars from 2015 on. With an `edge` of 0 they are noise; 1 is easy to find."""
    if not 0 < count <= _MOST_BARS:
        raise InputError(f"Generate from 1 to {_MOST_BARS:,} bars, not {count:,}.")
    return generate(count, seed=seed, edge=edge, symbol=symbol)


@contextmanager
def serve_simulator(
    symbols: Sequence[str] = ("EURUSD",), *, timeframe: str = "M1", netting: bool = False
) -> Iterator[dict[str, str]]:
    """Serve a demo account on generated markets, which have a planted edge and never close.

    It yields the environment variables that lead another process to this terminal.
    """
    if timeframe.upper() not in _TIMEFRAMES:
        raise InputError(
            f"The simulator has no timeframe {timeframe!r}. {suggestion(timeframe, _TIMEFRAMES)}"
        )
    period, clock = Timeframe(timeframe.upper()), RunningClock()
    start = to_datetime(ServerClock().from_utc(clock.time()) - _PAST_BARS * period.seconds)
    markets = [
        SimulatedSymbol(
            generate(
                _PAST_BARS + _FUTURE_BARS,
                seed=seed,
                edge=0.8,
                symbol=symbol,
                timeframe=period,
                start=start,
                spread_points=1,
                weekends=False,
            )
        )
        for seed, symbol in enumerate(symbols)
    ]
    with serve(SimulatedTerminal(clock, markets, SimulatedAccount(hedging=not netting))) as served:
        yield served.environment
