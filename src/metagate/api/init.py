"""Write a first config."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from metagate.api.arguments import File
from metagate.api.notes import note
from metagate.api.terminal import open_terminal
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import DEFAULT_CONFIG, Config, check_settings
from metagate.core.errors import InputError, MetagateError
from metagate.core.overrides import Overrides, apply_overrides, refuse_secrets
from metagate.core.settings import Market, Settings
from metagate.core.summary import Summarised
from metagate.core.timeframes import DAY
from metagate.daemon.broker.specification import market_on_brokers_terms
from metagate.daemon.broker.symbols import brokers_spelling, watched_symbols
from metagate.deploy.starter import starter_config

FirmsRules = dict[str, Any]  # keys of `[funded]`

_OTHERS_LISTED = 12
_USUAL_CHALLENGE: FirmsRules = {
    "max_daily_loss_percent": 5,
    "max_loss_percent": 10,
    "floor": "fixed",
    "profit_target_percent": 10,
    "reset_time": "00:00",
}


@dataclass(frozen=True, repr=False)
class NewConfig(Summarised):
    path: Path
    settings: Settings
    from_terminal: bool  # whether the terminal gave the symbols' spelling, volumes and costs

    def summary(self) -> dict[str, Any]:
        """What `metagate init --json` prints."""
        return {
            "config": self.path,
            "markets": [market.name for market in self.settings.markets],
            "from_terminal": self.from_terminal,
            "treat_as_real": self.settings.treat_as_real,
        }


def init(
    symbols: Sequence[str] = (),
    *,
    timeframe: str = "H1",
    funded: bool | Callable[[], bool] = False,
    ask_rules: Callable[[FirmsRules], FirmsRules] | None = None,
    offline: bool = False,
    config: File = DEFAULT_CONFIG,
    settings: Overrides | None = None,
) -> NewConfig:
    """Write a commented config, with the running terminal's volumes and costs.

    `funded` says whether this is a prop firm's account. It may be a function that asks the user,
    which is called once all else is known to be right. Such an account gets the rules of a usual
    challenge, unless `settings` or `ask_rules` change them.
    """
    path = Path(config).absolute()
    if path.exists():
        raise InputError(f"{config} is already there. Edit it, or move it away and run this again.")
    refuse_secrets(settings)

    def compose(
        markets: Sequence[Market], others: Sequence[str] = (), firm: FirmsRules | None = None
    ) -> tuple[str, Settings]:
        text = starter_config(markets, firm=firm, other_symbols=others[:_OTHERS_LISTED])
        document = tomlkit.parse(text)
        apply_overrides(document, settings)
        return document.as_string(), check_settings(document.unwrap(), path)

    names = [symbols] if isinstance(symbols, str) else symbols
    plain = [{"symbol": n, "timeframe": timeframe, "volume": 0.01} for n in names or ["EURUSD"]]
    markets = check_settings({"markets": plain}, None).markets
    draft = Config(compose(markets)[1], path, {})
    from_terminal = None if offline else _ask_terminal(draft, chosen=bool(names))
    markets, others = from_terminal or (markets, [])
    firm = None
    if funded() if callable(funded) else funded:
        # A bar that is longer than a day spans the weekend.
        firm = _USUAL_CHALLENGE | {"no_weekends": markets[0].timeframe.seconds <= DAY}
        firm = ask_rules(firm) if ask_rules else firm
    text, written = compose(markets, others, firm)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return NewConfig(path, written, bool(from_terminal))


def _ask_terminal(config: Config, chosen: bool) -> tuple[list[Market], list[str]] | None:
    """The markets on the broker's terms, and its other symbols. None without a terminal."""
    try:
        terminal = open_terminal(config)
        note("Asking the terminal...")
        terminal.connect()
        watched = watched_symbols(terminal)
    except MetagateError as error:
        note(f"{error}\nSo the symbol, volume and costs are defaults; check them.")
        return None
    try:
        given = [market.symbol for market in config.settings.markets]
        names = given if chosen else watched[:1] or given
        names = list(dict.fromkeys(brokers_spelling(terminal, name) for name in names))
        timeframe = config.settings.markets[0].timeframe
        markets = [
            market_on_brokers_terms(terminal, name, timeframe, SYSTEM_CLOCK) for name in names
        ]
    finally:
        terminal.disconnect()
    return markets, [name for name in watched if name not in names]
