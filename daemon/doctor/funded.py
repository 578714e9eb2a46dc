"""A prop firm's rules, held against the account and the markets."""

from collections.abc import Iterator

from metagate.core import account_limits
from metagate.core.settings import Market, Settings
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import Account, SymbolSpecification
from metagate.daemon.doctor.finding import Finding
from metagate.daemon.doctor.market import usual_stop_distance
from metagate.daemon.state.records import AccountState

_CHECK = "firm's rules"
_FURTHEST_BALANCE = 2.0  # times the initial one; an account that is further off is another account


def check_firms_rules(settings: Settings, account: Account) -> Iterator[Finding]:
    funded, limits = settings.funded, settings.account_limits
    if not funded.has_loss_limit:
        if settings.treat_as_real and settings.allow_real_money:
            message = "No firm's limit is set. If this is a funded account, see docs/account.md."
            yield Finding(_CHECK, "warn", message)
        return
    if not settings.treat_as_real and account.kind != "real":
        message = "This account calls itself a demo, so unproven models would trade on it."
        yield Finding(_CHECK, "warn", f"{message} Set treat_as_real = true.")
    state = _as_of_now(settings, account)
    if not funded.initial_balance:
        message = "The floor is counted from the balance when the daemon first applies the rules."
        yield Finding(_CHECK, "warn", f"{message} Set funded.initial_balance to the firm's figure.")
    floor = account_limits.highest_floor(limits, state, limits.safety)
    equity, initial = f"{account.equity:,.2f} {account.currency}", f"{state.initial_balance:,.2f}"
    if account.equity <= floor or account.balance > _FURTHEST_BALANCE * state.initial_balance:
        message = f"An equity of {equity} does not fit these rules and a start at {initial}."
        yield Finding(_CHECK, "fail", f"{message} Check funded.initial_balance.")
    elif limits.profit_target and account.equity >= account_limits.target_equity(limits, state):
        message = f"An equity of {equity} has reached the profit target, so nothing is entered."
        yield Finding(_CHECK, "fail", f"{message} Raise or remove funded.profit_target_percent.")
    else:
        reset = f"{funded.reset_time:%H:%M} {funded.reset_zone or 'server'} time"
        message = f"From an equity of {equity}, a day's trading would halt at {floor:,.2f}."
        yield Finding(_CHECK, "ok", f"{message} The firm's day begins at {reset}.")


def check_stop_fits(
    broker: Broker, settings: Settings, account: Account, market: Market, spec: SymbolSpecification
) -> Iterator[Finding]:
    """One stop that is larger than a whole day's allowance keeps a market from ever entering."""
    limits, state = settings.account_limits, _as_of_now(settings, account)
    room = account.equity - account_limits.highest_floor(limits, state, limits.safety)
    if market.risk_percent:
        at_risk = account.equity * market.risk_percent / 100
    else:
        distance = usual_stop_distance(broker, market, spec) or 0.0
        at_risk = distance * spec.lot_value * market.sizing(spec.instrument).volume
    if at_risk > room > 0:
        message = (
            f"One stop would lose about {at_risk:,.2f} {account.currency}, and the firm's rules "
            f"leave {room:,.2f}, so it would not enter. Lower its size or rule.stop_multiple."
        )
        yield Finding(f"{market.name} stop", "fail", message)


def _as_of_now(settings: Settings, account: Account) -> AccountState:
    """As if the firm's day began now."""
    initial = settings.funded.initial_balance or account.balance
    value = max(account.balance, account.equity)
    return AccountState(initial_balance=initial, firm_day_value=value, firm_peak=value)
