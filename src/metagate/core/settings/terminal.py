"""`[terminal]`: how to reach MetaTrader 5."""

from metagate.core.settings.section import ConfigPath, Section, setting


class TerminalSettings(Section):
    path: ConfigPath | None = setting(None, "Of `terminal64.exe`. Unset: the package finds it.")
    login: int | None = setting(None, "Unset: the account that the terminal has open.", ge=1)
    server: str | None = setting(None, "The broker's server for `login`.")
    portable: bool = setting(False, "Start the terminal in portable mode.")
    timeout_seconds: float = setting(60.0, "For one connection attempt.", gt=0)
    poll_seconds: float = setting(0.05, "Between looks for a new bar.", gt=0, le=10)
    settle_seconds: float = setting(
        60.0, "How long an order with an unknown outcome is looked for before trading on.", gt=0
    )
    deviation_points: int = setting(20, "Slippage allowed under instant execution.", ge=0)
