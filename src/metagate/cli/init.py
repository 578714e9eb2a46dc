"""`metagate init`: a first config."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from metagate.cli.options import Json, Set
from metagate.cli.output import emit, remark
from metagate.core.errors import InputError, MetagateError

if TYPE_CHECKING:
    from metagate.core.settings import Market, Settings

_OTHERS_LISTED = 12


def init(
    symbols: Annotated[
        list[str] | None,
        Option("--symbol", metavar="A[,B]", help="Default: EURUSD, as the broker spells it."),
    ] = None,
    timeframe: Annotated[str, Option(metavar="NAME", help="M1 to MN1.")] = "H1",
    funded: Annotated[
        bool | None,
        Option("--funded/--not-funded", help="Is it a prop firm's account? Default: ask."),
    ] = None,
    offline: Annotated[bool, Option("--offline", help="Do not ask the terminal.")] = False,
    as_json: Json = False,
    config: Annotated[Path, Option(metavar="FILE", help="To write.")] = Path("config.toml"),
    overrides: Set = None,
) -> None:
    """Write a commented config, with the running terminal's volumes and costs.

    Example: metagate init --symbol EURUSD,XAUUSD --timeframe H1
    """
    import tomlkit

    from metagate.core.config import apply_override, check_settings, refuse_secrets
    from metagate.deploy.starter import starter_config

    if config.exists():
        raise InputError(f"{config} is already there. Edit it, or move it away and run this again.")
    refuse_secrets(overrides or ())
    config = config.absolute()

    def written(markets: "Sequence[Market]", others: Sequence[str] = ()) -> tuple[str, "Settings"]:
        text = starter_config(markets, funded=bool(funded), other_symbols=others[:_OTHERS_LISTED])
        document = tomlkit.parse(text)
        for override in overrides or ():
            apply_override(document, override)
        return document.as_string(), check_settings(document.unwrap(), config)

    names = [name.strip() for given in symbols or () for name in given.split(",") if name.strip()]
    plain = [{"symbol": n, "timeframe": timeframe, "volume": 0.01} for n in names or ["EURUSD"]]
    markets, others = check_settings({"markets": plain}, None).markets, list[str]()
    surveyed = None if offline else _survey(written(markets)[1], config, chosen=bool(names))
    markets, others = surveyed or (markets, others)
    if funded is None:
        funded = _ask_if_funded()
    text, settings = written(markets, others)
    config.parent.mkdir(parents=True, exist_ok=True)
    with config.open("x", encoding="utf-8") as file:
        file.write(text)
    result = {
        "config": config,
        "markets": [market.name for market in settings.markets],
        "from_terminal": bool(surveyed),
        "treat_as_real": settings.treat_as_real,
    }
    traded = ", ".join(f"{m.symbol} {m.timeframe}" for m in settings.markets)
    emit(as_json, result, f"Wrote {config}, for {traded}. Read it, then run `metagate doctor`.")


def _survey(
    settings: "Settings", config: Path, chosen: bool
) -> tuple[list["Market"], list[str]] | None:
    """The markets on the broker's terms, and its other symbols. None without a terminal."""
    from metagate.api.live import Launch
    from metagate.core.clock import SYSTEM_CLOCK
    from metagate.daemon.broker.specification import (
        brokers_spelling,
        survey_market,
        watched_symbols,
    )

    try:
        terminal = Launch(settings, config).open_terminal()
        remark("Asking the terminal...")
        terminal.connect()
        watched = watched_symbols(terminal)
    except MetagateError as error:
        remark(f"{error}\nSo the symbol, volume and costs are defaults; check them.")
        return None
    try:
        given = [market.symbol for market in settings.markets]
        names = given if chosen else watched[:1] or given
        names = list(dict.fromkeys(brokers_spelling(terminal, name) for name in names))
        timeframe = settings.markets[0].timeframe
        markets = [survey_market(terminal, name, timeframe, SYSTEM_CLOCK) for name in names]
    finally:
        terminal.disconnect()
    return markets, [name for name in watched if name not in names]


def _ask_if_funded() -> bool:
    question = "Is this a funded or prop-firm account? Those often report themselves as demo."
    with suppress(EOFError):  # Windows takes NUL for a console
        while sys.stdin and sys.stdin.isatty():
            print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
            if (answer := input().strip().lower()) in ("", "n", "no", "y", "yes"):
                return answer.startswith("y")
    remark("If this is a funded or prop-firm account, set treat_as_real = true in the config.")
    return False
