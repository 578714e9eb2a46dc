"""Numbers and times as a reader wants them. A value that is missing shows as a dash."""

import math

from metagate.core.timeframes import to_iso


def number(value: float | None, digits: int = 4, sign: str = "") -> str:
    """To `digits` significant digits, but with every whole digit. `sign` may be "+"."""
    if value is None or not math.isfinite(value):
        return "-"
    if value == 0:
        return "0"
    if not 1e-7 <= abs(value) < 1e13:
        return f"{value:{sign}.{digits - 1}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:{sign},.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def money(amount: float | None, sign: str = "") -> str:
    return "-" if amount is None else f"{amount:{sign}z,.2f}"


def points(amount: float | None, sign: str = "") -> str:
    return number(None if amount is None else round(amount, 1), sign=sign)


def price(value: float | None, digits: int | None) -> str:
    """As the terminal shows it, with no separator."""
    if value is None:
        return "-"
    return f"{value:.10g}" if digits is None else f"{value:.{digits}f}"


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:z.2f}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def chance(probability: float | None) -> str:
    return "-" if probability is None else f"{probability:.3f}"


def minute(time: float | str | None) -> str:
    """A time in seconds or in ISO form, to the minute."""
    if time is None:
        return "-"
    text = time if isinstance(time, str) else to_iso(time)
    return text[:16].replace("T", " ")


def day(time: float | str | None) -> str:
    return minute(time)[:10]


def tone(amount: float | None) -> str:
    """The style of a profit or a loss."""
    return "" if not amount else "good" if amount > 0 else "bad"


def verdict_tone(outcome: str | None) -> str:
    return {"proven": "good", "unproven": "warn", "losing": "bad"}.get(outcome or "", "grey")
