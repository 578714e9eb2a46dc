"""`[monitor]` and `[alerts]`: how the daemon reports on itself."""

from datetime import time

from pydantic import SecretStr

from metagate.core.settings.section import (
    Section,
    TimeOfDay,
    setting,
)

USUAL_PORT = 8765


class MonitorSettings(Section):
    enabled: bool = setting(True, "Serve the status page, `/healthz` and `/metrics`.")
    host: str = setting(
        "127.0.0.1",
        "The address to listen on. One that other computers can reach needs `METAGATE_TOKEN`.",
    )
    port: int | None = setting(
        None,
        f"The port of the status page. Unset: {USUAL_PORT}, or the next one that is free.",
        ge=1,
        le=65_535,
    )
    hostnames: list[str] = setting([], "Further names that a browser may use for this host.")
    heartbeat_url: SecretStr | None = setting(
        None,
        "A URL that is fetched while the daemon is well. `METAGATE_HEARTBEAT_URL` sets it too.",
    )
    heartbeat_seconds: float = setting(60.0, "The time between heartbeats.", gt=0)
    keep_decisions_days: int = setting(
        366, "Older decisions are deleted; 0 keeps them all. Trades are kept for good.", ge=0
    )


class AlertSettings(Section):
    urls: list[SecretStr] = setting(
        [], "The Apprise URLs that get alerts. `METAGATE_ALERT_URLS` sets them too."
    )
    fold_minutes: float = setting(
        30.0, "Repeats of an alert within this time are sent as one message.", ge=0
    )
    daily_summary: bool = setting(True, "Send a summary every day.")
    summary_time: TimeOfDay = setting(time(22), "The time of that summary, in `schedule.timezone`.")
