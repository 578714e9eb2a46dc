"""Options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

_DATES = [day + time for day in ("%Y-%m-%d", "%Y.%m.%d") for time in ("", " %H:%M", " %H:%M:%S")]
_DATES += ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"]

Config = Annotated[
    Path | None, Option("--config", metavar="FILE", help="The settings. Default: config.toml here.")
]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
MarketName = Annotated[
    str | None, Option("--market", metavar="NAME", help="A market of the config.")
]
Models = Annotated[
    Path | None,
    Option("--models", metavar="DIR", help="The folder of bundles. Default: the daemon's."),
]
BarsFile = Annotated[Path | None, Option("--bars", metavar="FILE", help="A file of bars.")]
AccountBars = Annotated[
    list[Path] | None,
    Option("--bars", metavar="FILE", help="A file of bars. For an account, several or a folder."),
]
Symbol = Annotated[
    str | None, Option("--symbol", metavar="NAME", help="The symbol, if the file's name lacks it.")
]
From = Annotated[
    datetime | None,
    Option("--from", formats=_DATES, metavar="DATE", help="Start at this server time."),
]
Until = Annotated[
    datetime | None,
    Option("--until", formats=_DATES, metavar="DATE", help="End before this server time."),
]
Volume = Annotated[
    float | None,
    Option(
        "--volume",
        metavar="LOTS",
        help="Lots for each trade. Default: the config's, or the smallest.",
    ),
]
Currency = Annotated[
    str | None,
    Option(
        "--currency",
        metavar="CODE",
        help="The account's currency. Default: the terminal's, or USD.",
    ),
]
Balance = Annotated[
    float | None,
    Option("--balance", metavar="N", help="Test an account with this balance. Default: 10,000."),
]
Real = Annotated[bool, Option("--real", help="Enter only while proven, as a real account does.")]
Drawdown = Annotated[
    str | None,
    Option(
        "--drawdown", metavar="N[%]", help="Suggest sizes for this drawdown, in money or percent."
    ),
]
TradesCsv = Annotated[Path | None, Option("--trades", metavar="CSV", help="Write the trades.")]
ReportHtml = Annotated[Path | None, Option("--report", metavar="HTML", help="Write a report.")]
Recipe = Annotated[
    str | None, Option("--recipe", metavar="NAME", help="default, article or article-fast.")
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="The random seed. Default: 0.")]
BundleId = Annotated[
    str | None, Option("--bundle", metavar="ID", help="The bundle. Default: the current one.")
]
