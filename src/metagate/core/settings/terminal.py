"""`[terminal]`: how to reach MetaTrader 5."""

from metagate.core.settings.section import ConfigPath, Section, setting


class TerminalSettings(Section):
    path: ConfigPath | None = setting(
        None, "The path of `terminal64.exe`. Unset: the installed terminal is found for you."
    )
    login: int | None = setting(
        None, "The account's number. Unset: the account that the terminal has open.", ge=1
    )
    server: str | None = setting(None, "The broker's server for `login`.")
    portable: bool = setting(False, "Start the terminal in portable mode.")
    timeout_seconds: float = setting(60.0, "How long one attempt to connect may take.", gt=0)
    poll_seconds: float = setting(0.05, "The time between checks for a new bar.", gt=0, le=10)
    settle_seconds: float = setting(
        60.0,
        "How long the daemon looks for an order whose outcome is unknown, before it trades on.",
        gt=0,
    )
    deviation_points: int = setting(
        20, "The slippage that is allowed under instant execution.", ge=0
    )
