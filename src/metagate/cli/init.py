"""`metagate init`: a first config."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from metagate.cli.options import Json, Set
from metagate.cli.output import emit, remark
from metagate.core.errors import InputError
from metagate.core.overrides import parse_overrides

_QUESTIONS = {
    "initial_balance": "The size of the account",
    "max_daily_loss_percent": "The firm's daily loss limit, in percent",
    "max_loss_percent": "Its overall loss limit, in percent",
    "floor": "Is that floor fixed or trailing",
    "profit_target_percent": "The profit target, in percent, or none",
    "reset_time": "The time at which the firm's day begins",
    "reset_zone": "The zone of that time, such as Europe/Prague, or none for server time",
    "no_weekends": "Must positions be closed for the weekend",
}


def init(
    symbols: Annotated[
        list[str] | None,
        Option("--symbol", metavar="A[,B]", help="The symbols to trade. Default: EURUSD."),
    ] = None,
    timeframe: Annotated[str, Option(metavar="NAME", help="M1 to MN1.")] = "H1",
    funded: Annotated[
        bool | None,
        Option("--funded/--not-funded", help="Is it a prop firm's account? Default: ask."),
    ] = None,
    offline: Annotated[bool, Option("--offline", help="Do not ask the terminal.")] = False,
    as_json: Json = False,
    config: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = Path(
        "config.toml"
    ),
    overrides: Set = None,
) -> None:
    """Write a first config, with the broker's own symbol names and smallest volumes.

    Example: metagate init --symbol EURUSD,XAUUSD --timeframe H1
    """
    from metagate.api.init import init

    names = [name.strip() for given in symbols or () for name in given.split(",") if name.strip()]
    new = init(
        names,
        timeframe=timeframe,
        funded=_ask_if_funded if funded is None else funded,
        ask_rules=_ask_rules,
        offline=offline,
        config=config,
        settings=parse_overrides(overrides),
    )
    traded = ", ".join(f"{m.symbol} {m.timeframe}" for m in new.settings.markets)
    text = f"Wrote {new.path}, for {traded}. Read it, then run `metagate doctor`."
    emit(as_json, new.summary(), text)


def _ask_if_funded() -> bool:
    question = "Is this a funded or prop-firm account? Those often report themselves as demo."
    with suppress(EOFError):  # Windows takes NUL for a console
        while sys.stdin and sys.stdin.isatty():
            print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
            if (answer := input().strip().lower()) in ("", "n", "no", "y", "yes"):
                return answer.startswith("y")
    remark("If this is a funded or prop-firm account, set treat_as_real = true in the config.")
    return False


def _ask_rules(usual: dict[str, Any]) -> dict[str, Any]:
    """An empty answer keeps the usual rule."""
    rules = dict(usual)
    if not (sys.stdin and sys.stdin.isatty()):
        remark("The config has the rules of a usual challenge. Check them under [funded].")
        return rules
    with suppress(EOFError):
        for key, question in _QUESTIONS.items():
            rules[key] = _ask_rule(key, question, usual.get(key))
    return {key: value for key, value in rules.items() if value is not None}


def _ask_rule(key: str, question: str, usual: Any) -> Any:
    from metagate.core.config import check_settings

    shown = {"None": "none", "True": "yes", "False": "no"}.get(str(usual), usual)
    while True:
        print(f"{question}? [{shown}] ", end="", file=sys.stderr, flush=True)
        answer = input().strip().removesuffix("%")
        if answer.lower() in ("", "none"):
            return None if answer else usual
        try:
            return check_settings({"funded": {key: answer}}, None).funded.model_dump(mode="json")[
                key
            ]
        except InputError as error:
            remark(str(error))
