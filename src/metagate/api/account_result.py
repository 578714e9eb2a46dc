"""What a test of an account returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metagate.api.arguments import File
from metagate.api.frames import trades_frame
from metagate.core.outputs import check_outputs, write_csv
from metagate.core.summary import Summarised
from metagate.trainer.account.results import AccountResult
from metagate.trainer.backtest.results import COLUMNS

if TYPE_CHECKING:
    import pandas as pd

    from metagate.trainer.report.windows import Walk


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AccountTestResult(Summarised, AccountResult):
    title: str  # of its report
    about: dict[str, dict[str, Any]]  # each market's `verdict`, and its `bundle` or `trainings`
    challenge: dict[str, Any] | None  # if a firm's rules apply
    suggestion: dict[str, Any] | None  # if a drawdown was named
    caveats: list[str]
    walks: dict[str, "Walk"]  # by market; empty unless it was walked forward

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        figures = self.figures()
        markets = {name: self.about[name] | own for name, own in figures["markets"].items()}
        studies = {"challenge": self.challenge, "suggestion": self.suggestion}
        units = figures["units"] | {"suggestion": self.terms.currency}
        return figures | {"markets": markets, **studies, "caveats": self.caveats, "units": units}

    def trades_frame(self) -> "pd.DataFrame":
        """One row for each trade, with the columns of the CSV."""
        return trades_frame(self.rows(), COLUMNS)

    def equity_frame(self) -> "pd.DataFrame":
        """`equity` and `drawdown` in money, indexed by the times at which bars closed."""
        import pandas as pd

        index = pd.to_datetime(self.times, unit="s").rename("time")
        return pd.DataFrame({"equity": self.equity, "drawdown": self.drawdown}, index=index)

    def write_csv(self, path: File) -> None:
        write_csv(path, COLUMNS, self.rows())

    def write_report(self, path: File) -> None:
        from metagate.trainer.report.account import account_report

        check_outputs(path)
        page = account_report(self.title, self, self.summary(), self.walks)
        Path(path).write_text(page, encoding="utf-8")
