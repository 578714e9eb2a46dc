"""Results as DataFrames. pandas is imported only when one is asked for."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from metagate.core.bars import Bars, Floats
from metagate.core.features import Features

if TYPE_CHECKING:
    import pandas as pd

    from metagate.trainer.backtest.results import Result


class TradingFrames:
    """For a result that traded one market's signals. The index is the time at which a bar opens."""

    def _trading(self) -> tuple["Result", Floats, Floats]:
        """What was traded, and `p_buy` and `p_gate` for each of its bars."""
        raise NotImplementedError

    def trades_frame(self) -> "pd.DataFrame":
        """One row for each trade, with the columns of the CSV."""
        from metagate.trainer.backtest.results import COLUMNS

        return trades_frame(self._trading()[0].rows(), COLUMNS)

    def equity_frame(self) -> "pd.DataFrame":
        """`equity` and `drawdown` at each bar's close, in price units, and `profit` so far."""
        traded = self._trading()[0]
        bars = traded.bars[traded.first : traded.first + len(traded.equity)]
        columns = {"equity": traded.equity, "drawdown": traded.drawdown}
        return _by_bar(bars, columns | ({"profit": traded.money.equity} if traded.money else {}))

    def signals_frame(self) -> "pd.DataFrame":
        """`p_buy` and `p_gate` at each bar's close. An order that they cause fills in the next."""
        traded, p_buy, p_gate = self._trading()
        rows = slice(traded.first - 1, traded.first + len(traded.equity))
        return _by_bar(traded.bars[rows], {"p_buy": p_buy[rows], "p_gate": p_gate[rows]})


def features_frame(features: Features, bars: Bars) -> "pd.DataFrame":
    """What the models see at each bar's close, from the first bar with a full lookback."""
    columns = dict(zip(features.names, features.rows(bars).T, strict=True))
    return _by_bar(bars[features.lookback - 1 :], columns)


def trades_frame(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> "pd.DataFrame":
    """With no rows, it still has `columns`."""
    import pandas as pd

    frame = pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(columns))
    for name in ("entry_time", "exit_time"):
        frame[name] = pd.to_datetime(frame[name])
    return frame


def _by_bar(bars: Bars, columns: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=bars.to_frame().index)
