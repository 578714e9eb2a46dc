"""The account's loop, compiled."""

from metagate.core import account_limits, quotes, sizing
from metagate.trainer.account import books, loop, quiet_bars, tables
from metagate.trainer.backtest.compiled import compile_entry, make_compilable

make_compilable(account_limits, sizing, books, quiet_bars, loop)
trade_account = compile_entry(
    loop.trade_account, account_limits, sizing, quotes, tables, books, quiet_bars, loop
)
