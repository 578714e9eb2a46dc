"""The HTML report of a training, a backtest or a walk-forward."""

from trainer.report.page import report, write_report
from trainer.report.subject import Subject

__all__ = ["Subject", "report", "write_report"]
