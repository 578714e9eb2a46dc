"""The HTML report of a training, a backtest or a walk-forward."""

from metagate.trainer.report.page import report, write_report
from metagate.trainer.report.subject import Subject

__all__ = ["Subject", "report", "write_report"]
