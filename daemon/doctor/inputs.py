"""What a market reads besides its own bars: related symbols and timeframes, and its calendar."""

from collections.abc import Iterator

from metagate.core.clock import Clock
from metagate.core.related import RELATED_LOOKBACK
from metagate.core.settings import Market, Settings
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.doctor.market import bars_served
from metagate.daemon.risk.calendar import Calendar


def check_related(broker: Broker, market: Market, clock: Clock) -> Iterator[Finding]:
    for name, (symbol, timeframe) in market.related.items():
        check, needed = f"{market.name} related {name}", RELATED_LOOKBACK + 1
        try:
            instrument = broker.subscribe(symbol or market.symbol).instrument
        except UnavailableError as error:
            yield Finding(check, "fail", f"{error} Correct training.related.")
            continue
        if (count := bars_served(broker, instrument, timeframe, needed, clock)) < needed:
            short = f"Only {count} bars, and its features need {needed}."
            yield Finding(check, "fail", f"{short} Open its chart and hold Home to download more.")
        else:
            yield Finding(check, "ok", f"{instrument.symbol} has {timeframe} bars.")


def check_calendar(settings: Settings, market: Market, server_time: int) -> Iterator[Finding]:
    if not market.risk.blackouts:
        return
    check, calendar = f"{market.name} blackouts", Calendar(market, settings.bars.server_zone)
    if trouble := calendar.trouble(server_time, None):
        yield Finding(check, "warn" if calendar.blackouts else "fail", trouble)
    elif calendar.blackouts:
        coming = (calendar.blackouts.ends > server_time).sum()
        yield Finding(check, "ok", f"{coming:,} of the coming events count for it.")
