"""`metagate init`: a first config."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from metagate.cli.options import Json, Set
from metagate.cli.output import emit, remark
from metagate.core.overrides import parse_overrides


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
    from metagate.api.init import init

    names = [name.strip() for given in symbols or () for name in given.split(",") if name.strip()]
    new = init(
        names,
        timeframe=timeframe,
        funded=_ask_if_funded if funded is None else funded,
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
