"""Prints the test of an account."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from metagate.cli.output import emit, money, ratio, remark, table

if TYPE_CHECKING:
    from metagate.api.account_result import AccountTestResult


def print_account(result: "AccountTestResult", as_json: bool) -> None:
    from metagate.trainer.account.remarks import remarks

    for caveat in result.caveats:
        remark(caveat)
    summary = result.summary()
    notes = "\n".join(remarks(summary))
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
    for key in ("sharpe", "win_rate", "profit_factor"):
        yield key.replace("_", " "), ratio(key, summary[key])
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
        sharpe = ratio("sharpe", own["sharpe"])
        yield name, own["verdict"], own["trades"], own["volume"], made, fall, sharpe, share


def _suggestion(summary: dict[str, Any]) -> str:
    if not (suggestion := summary["suggestion"]):
        return ""
    if not suggestion["markets"]:
        return "No sizes can be suggested, because the account had no drawdown."
    rows = [
        (name, ", ".join(f"{key} = {size:g}" for key, size in own.items()))
        if all(own.values())
        else (name, "even the smallest volume is too large")
        for name, own in suggestion["markets"].items()
    ]
    wanted = money(suggestion["drawdown"], summary["currency"])
    return f"Sizes that keep the drawdown within {wanted} in 95 of 100 resamples:\n{table(rows)}"
