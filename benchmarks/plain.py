"""What a trader would write with pandas, CatBoost and backtesting.py. The peers of two rows.

python -m benchmarks.plain BARS.csv MODELS_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier


def features(close):
    return pd.DataFrame({str(n): close.rolling(n).mean() - close for n in range(10, 200, 10)})


def fit_pair(close):
    """A main and a meta model of the published sizes. Only their speed matters here."""
    x = features(close).iloc[200:-12]
    move = (close.shift(-12) - close).loc[x.index]
    labels = {200: move > 0, 100: move.abs() > move.abs().median()}
    return [
        CatBoostClassifier(trees, verbose=False, allow_writing_files=False).fit(x, y.astype(int))
        for trees, y in labels.items()
    ]


def run_backtesting(frame, buy, sell, commission):
    """The published rule: a close does not reverse on the same bar."""
    from backtesting import Backtest, Strategy

    class Gated(Strategy):
        def init(self):
            pass

        def next(self):
            bar, position = len(self.data) - 1, self.position
            if (position.is_long and sell[bar]) or (position.is_short and buy[bar]):
                position.close()
            elif not position and buy[bar]:
                self.buy(size=1)
            elif not position and sell[bar]:
                self.sell(size=1)

    frame = frame.rename(columns=str.title)
    fees = (commission / 2, 0)
    return Backtest(frame, Gated, cash=10**6, commission=fees, finalize_trades=True).run()


def main(bars, models):
    table = pd.read_csv(bars, sep="\t").rename(columns=lambda name: name.strip("<>").lower())
    table.index = pd.to_datetime(table["date"] + " " + table["time"], format="%Y.%m.%d %H:%M:%S")
    x = features(table["close"]).dropna()
    p_buy, p_gate = (
        CatBoostClassifier().load_model(path).predict_proba(x)[:, 1]
        for path in sorted(Path(models).glob("*.cbm"))
    )
    buy, sell = (np.logical_and(p_gate >= 0.5, side) for side in (p_buy > 0.5, p_buy <= 0.5))
    print(run_backtesting(table.loc[x.index, ["open", "high", "low", "close"]], buy, sell, 1e-4))


if __name__ == "__main__":
    main(*sys.argv[1:])
