"""Options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

_DATES = [day + time for day in ("%Y-%m-%d", "%Y.%m.%d") for time in ("", " %H:%M", " %H:%M:%S")]
_DATES += ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"]

Config = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Default: config.toml, if it is here.")
]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
MarketName = Annotated[
    str | None, Option("--market", metavar="NAME", help="A market of the config.")
]
Models = Annotated[
    Path | None, Option("--models", metavar="DIR", help="Default: models in the state folder.")
]
BarsFile = Annotated[Path | None, Option("--bars", metavar="FILE", help="A file of bars.")]
AccountBars = Annotated[
    list[Path] | None,
    Option("--bars", metavar="FILE", help="A file of bars. For an account, several or a folder."),
]
Symbol = Annotated[
    str | None, Option("--symbol", metavar="NAME", help="If the file's name does not say.")
]
From = Annotated[
    datetime | None, Option("--from", formats=_DATES, metavar="DATE", help="Server time.")
]
Until = Annotated[
    datetime | None,
    Option("--until", formats=_DATES, metavar="DATE", help="Server time; this bar is left out."),
]
Volume = Annotated[
    float | None, Option("--volume", metavar="LOTS", help="Default: the config's, or the smallest.")
]
Currency = Annotated[
    str | None, Option("--currency", metavar="CODE", help="Default: the terminal's, or USD.")
]
Balance = Annotated[
    float | None, Option("--balance", metavar="N", help="Test an account. Default: 10,000.")
]
Real = Annotated[bool, Option("--real", help="Enter only while a real account would.")]
Drawdown = Annotated[
    str | None,
    Option("--drawdown", metavar="N[%]", help="Suggest sizes for this much money, or this share."),
]
TradesCsv = Annotated[Path | None, Option("--trades", metavar="CSV", help="Write the trades.")]
ReportHtml = Annotated[Path | None, Option("--report", metavar="HTML", help="Write a report.")]
Recipe = Annotated[
    str | None, Option("--recipe", metavar="NAME", help="default, article or article-fast.")
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Default: 0.")]
BundleId = Annotated[str | None, Option("--bundle", metavar="ID", help="Default: the current one.")]
