"""A decision in a trader's words: what each score was, what it needed, and what that meant."""

from typing import Any

from metagate.core.rule import BUY, FLAT, SELL, SIDE_NAMES
from metagate.core.timeframes import to_iso
from metagate.daemon.state.records import Decision

DIRECTION_LEVEL = 0.5  # above it the main model favours a buy, and otherwise a sell


def describe_decision(decision: Decision) -> dict[str, Any]:
    return {
        "market": decision.market,
        "bar_time": to_iso(decision.bar_time),
        "bundle": decision.bundle,
        "p_buy": decision.p_buy,
        "p_gate": decision.p_gate,
        "needed": needed_level(decision),
        "held": SIDE_NAMES[decision.held],
        "target": SIDE_NAMES[decision.target],
        "reason": decision.reason,
        "practice": bool(decision.practice),
        "explanation": explain(decision),
        "outcome": decision.outcome,
    }


def needed_level(decision: Decision) -> float | None:
    """The level that the gate's score was held against. Older journals did not store it."""
    if decision.held == FLAT:
        return decision.enter_level
    if _has_turned(decision) and decision.reason != "gate_shut":
        return decision.turn_level
    return decision.stay_level


def explain(decision: Decision) -> str:
    held = SIDE_NAMES[decision.held]
    if decision.practice and decision.target not in (FLAT, decision.held):
        return (
            f"Practice {SIDE_NAMES[decision.target]}: the bundle rarely or never enters, so a demo "
            "account trades one bar at the smallest volume, to measure the real costs."
        )
    match decision.reason:
        case "signal" | "gate_shut" | "side_barred" if decision.held == FLAT:
            return _about_entering(decision)
        case "hold" | "gate_shut" | "opposite":
            return _about_holding(decision)
        case "time_limit":
            return f"Close the {held}: it has been open for as many bars as the rule allows."
        case "weekend" if decision.held:
            return f"Close the {held}: no position is held over the weekend."
        case "weekend":
            return "No entry: no position is held over the weekend."
        case "thin_time" | "rollover":
            return "No order: this bar opens in a thin time, when spreads are wide."
        case "one_side":
            side = SIDE_NAMES[_favoured_side(decision)]
            return f"No entry: the direction favours a {side}, which the rule does not trade."
        case "session_end" | "blackout" if decision.held:
            return f"Close the {held}. {decision.restriction}"
        case "session_end" | "blackout" | "entry_hours" | "unfamiliar" | "restricted":
            return f"No entry. {decision.restriction}"
        case "invalid_signal":
            return f"No order: the models gave no number. {decision.restriction}".strip()
    wanted = f"a {SIDE_NAMES[decision.target]}" if decision.target else "no position"
    return f"The rule wants {wanted}: {decision.reason.replace('_', ' ')}."


def _about_entering(decision: Decision) -> str:
    side, level = SIDE_NAMES[_favoured_side(decision)], needed_level(decision)
    gate = _gate_against(decision, "to enter")
    if decision.reason == "signal":
        return f"{side.capitalize()}: {gate}, and the direction favours a {side}."
    if decision.reason == "side_barred":
        return (
            f"No entry: {gate}, but the last {side} was closed by a stop or by hand, and its "
            "signal has not ended since."
        )
    if level is not None and level >= 1:
        return "No entry: the bundle abstains, because no signal is expected to pay its costs."
    return f"No entry: {gate}, so the gate is shut."


def _about_holding(decision: Decision) -> str:
    held, favoured = SIDE_NAMES[decision.held], SIDE_NAMES[_favoured_side(decision)]
    if decision.reason == "gate_shut":
        return f"Close the {held}: {_gate_against(decision, 'to stay in')}."
    if _has_turned(decision):
        gate = _gate_against(decision, "to act on that")
        if decision.reason == "hold":
            return f"Keep the {held}: the direction now favours a {favoured}, but {gate}."
        then = f" and {favoured}" if decision.target else ""
        return f"Close the {held}{then}: the direction now favours a {favoured}, and {gate}."
    gate = _gate_against(decision, "to stay in")
    if decision.stay_level == 0:
        gate = "under this rule no score of the gate closes a position"
    return f"Keep the {held}: the direction still favours it, and {gate}."


def _gate_against(decision: Decision, purpose: str) -> str:
    score, level = decision.p_gate or 0.0, needed_level(decision)
    is_reached = decision.reason != "gate_shut" and not (
        decision.reason == "hold" and _has_turned(decision)
    )
    # A score that just misses its level must not read as equal to it.
    digits = next((n for n in (3, 4, 5) if level is None or round(score, n) != round(level, n)), 3)
    needed = "level" if level is None else f"{level:.{digits}f}"
    verb = "reached" if is_reached else "is below"
    return f"the gate's score of {score:.{digits}f} {verb} the {needed} needed {purpose}"


def _favoured_side(decision: Decision) -> int:
    return BUY if (decision.p_buy or 0) > DIRECTION_LEVEL else SELL


def _has_turned(decision: Decision) -> bool:
    return decision.p_buy is not None and decision.held not in (FLAT, _favoured_side(decision))
