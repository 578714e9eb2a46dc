"""Prints the test of an account."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from metagate.cli.output import emit, money, remark, table

if TYPE_CHECKING:
    from metagate.api.account_result import AccountTestResult

_SKIPPED = {
    "below_least_volume": "their size was below the smallest volume",
    "above_most_volume": "their size was above risk.max_volume",
    "margin": "there was too little free margin",
    "firm_limit": "the stops together could have passed the firm's limit",
    "halt": "the account was halted",
    "not_proven": "real money needs a proven verdict",
    "max_open_positions": "account.max_open_positions were open",
    "max_orders_per_hour": "risk.max_orders_per_hour had been sent",
}


def print_account(result: "AccountTestResult", as_json: bool) -> None:
    for caveat in result.caveats:
        remark(caveat)
    summary = result.summary()
    notes = "\n".join([*_halts(summary), *_skipped(summary), *_challenge(summary)])
    parts = table(_figures(summary)), table(_markets(summary)), notes, _suggestion(summary)
    emit(as_json, summary, "\n\n".join(filter(None, parts)))


def _figures(summary: dict[str, Any]) -> Iterator[tuple[str, object]]:
    def amount(value: float) -> str:
        return money(value, summary["currency"])

    kind = "netting" if summary["netting"] else "hedging"
    yield from ((key, summary[key]) for key in ("from", "to"))
    yield "account", f"{amount(summary['balance'])}, {kind}, leverage 1:{summary['leverage']}"
    yield "trades", summary["trades"]
    yield "profit", amount(summary["profit"])
    yield "final balance", amount(summary["final_balance"])
    yield from ((k.replace("_", " "), summary[k]) for k in ("sharpe", "win_rate", "profit_factor"))
    if not summary["trades"]:
        return
    percent, likely = summary["max_drawdown_percent"], summary["drawdown_range"]
    yield "max drawdown", f"{amount(summary['max_drawdown_money'])} ({percent:g}% of the peak)"
    yield "its 90% range", f"{likely['low']:,.2f} to {amount(likely['high'])}"
    yield "worst day", f"{amount(summary['worst_day']['profit'])} on {summary['worst_day']['day']}"
    months = summary["months"]
    worst, gains = min(months, key=months.get), sum(profit > 0 for profit in months.values())
    yield "worst month", f"{amount(months[worst])} in {worst}"
    yield "months in profit", f"{gains} of {len(months)}"
    if most := summary["largest_exposure"]:
        side = "long" if most["amount"] > 0 else "short"
        held = f"{side} {most['currency']} worth {amount(abs(most['amount']))}"
        yield "largest exposure", f"{held} on {most['time'][:10]}"
    pairs = [
        (value, one, other)
        for one, row in summary["correlations"].items()
        for other, value in row.items()
        if one < other and value is not None
    ]
    if pairs:
        yield "highest correlation", "{:.2f}, of {} and {}".format(*max(pairs))


def _markets(summary: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    currency = summary["currency"]
    amounts = f"profit ({currency})", f"max drawdown ({currency})"
    yield "market", "verdict", "trades", "mean lots", *amounts, "sharpe", "share of risk"
    for name, own in summary["markets"].items():
        made, fall = (f"{own[key]:,.2f}" for key in ("profit", "max_drawdown_money"))
        share = None if own["risk_share"] is None else f"{own['risk_share']:.0%}"
        yield name, own["verdict"], own["trades"], own["volume"], made, fall, own["sharpe"], share


def _halts(summary: dict[str, Any]) -> Iterator[str]:
    for name in dict.fromkeys(halt["halt"] for halt in summary["halts"]):
        days = [halt["time"][:10] for halt in summary["halts"] if halt["halt"] == name]
        if "daily" in name:
            yield f"Days halted by {name}: {len(days):,}. The first was {days[0]}."
        else:
            yield f"Halted by {name} on {days[-1]}."


def _skipped(summary: dict[str, Any]) -> Iterator[str]:
    for cause, words in _SKIPPED.items():
        if count := sum(own["skipped"].get(cause, 0) for own in summary["markets"].values()):
            yield f"{count:,} signals were not entered, because {words}."


def _challenge(summary: dict[str, Any]) -> Iterator[str]:
    if not (study := summary["challenge"]):
        return
    yield (
        f"The firm's rules: {study['pass_share']:.0%} of {study['start_dates']} start dates would "
        f"have passed. {study['passed']} reached the target, {study['failed']} broke a limit, "
        f"{study['halted']} halted just short of one, and {study['unfinished']} were still "
        "trading at the end."
    )
    if days := study["median_days_to_pass"]:
        yield f"Those that passed took a median of {days:g} days."


def _suggestion(summary: dict[str, Any]) -> str:
    if not (suggestion := summary["suggestion"]):
        return ""
    if not suggestion["markets"]:
        return "No sizes can be suggested, because the account had no drawdown."
    rows = [
        (name, f"{key} = {size:g}" if size else "even the smallest volume is too large")
        for name, own in suggestion["markets"].items()
        for key, size in own.items()
    ]
    wanted = money(suggestion["drawdown"], summary["currency"])
    return f"Sizes that keep the drawdown within {wanted} in 95 of 100 resamples:\n{table(rows)}"
