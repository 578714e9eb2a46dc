"""The status in Prometheus's text format."""

from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from metagate.core.settings import Settings
from metagate.daemon.monitor.headline import Facts
from metagate.daemon.monitor.status import read_status


def metrics(settings: Settings) -> bytes:
    """A value that is unknown just now is left out."""
    facts, registry = read_status(settings), CollectorRegistry()
    for name, (meaning, value) in _account(facts).items():
        if value is not None:
            Gauge(f"metagate_{name}", meaning, registry=registry).set(value)
    gauges: dict[str, Gauge] = {}
    for market in facts["markets"]:
        for name, (meaning, value) in _market(market, facts["connected"]).items():
            if name not in gauges:
                gauges[name] = Gauge(f"metagate_{name}", meaning, ["market"], registry=registry)
            if value is not None:
                gauges[name].labels(market["name"]).set(value)
    return generate_latest(registry)


def _account(facts: Facts) -> dict[str, tuple[str, float | None]]:
    return {
        "up": ("1 while the daemon runs.", facts["running"]),
        "connected": ("1 while the terminal answers it.", facts["connected"]),
        "halted": ("1 while a loss limit halts the account.", bool(facts["halt"])),
        "updated_timestamp_seconds": ("When the worker last reported.", _seconds(facts["updated"])),
        "balance": ("In the account's currency.", facts["balance"]),
        "equity": ("In the account's currency.", facts["equity"]),
        "profit": ("The profit of our own positions, closed and open.", facts["profit"]),
        "profit_today": ("Our own profit in this server day.", facts["profit_today"]),
        "drawdown": ("The fall of our own profit from its peak.", facts["drawdown"]),
    }


def _market(facts: Facts, connected: bool) -> dict[str, tuple[str, float | None]]:
    last = facts["last_decision"] or {}
    scores = last if connected else {}
    is_confirmed = connected and all(position["confirmed"] for position in facts["positions"])
    lots = sum(p["volume"] * (1 if p["side"] == "buy" else -1) for p in facts["positions"])
    return {
        "trading": ("1 while the market may enter.", facts["trading"]),
        "position_lots": ("Negative if short.", lots if is_confirmed else None),
        "p_buy": ("The main model's last score; above 0.5 is a buy.", scores.get("p_buy")),
        "p_gate": ("The gate's last score.", scores.get("p_gate")),
        "gate_needed": ("The score that the gate needed.", scores.get("needed")),
        "last_bar_timestamp_seconds": (
            "The last bar that was decided, in server time.",
            _seconds(f"{last['bar_time']}+00:00" if last else None),
        ),
        "proven": ("1 if the bundle's verdict is proven.", facts["verdict"] == "proven"),
        "bundle_age_days": ("Days since the last training bar.", facts["bundle_age_days"]),
        "training_failures": ("Trainings that failed in a row.", facts["training_failures"]),
        "next_training_timestamp_seconds": (
            "The time of the next training, unless one is due now.",
            _seconds(facts["next_training"]),
        ),
    }


def _seconds(moment: str | None) -> float | None:
    return datetime.fromisoformat(moment).timestamp() if moment else None
