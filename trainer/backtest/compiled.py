"""The tester's loops and the rule behind them, compiled."""

import inspect
import zlib
from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

from metagate.core import costs, rule
from metagate.trainer.backtest import fills

_MODULES = (rule, costs, fills)


def _compile(function: Callable[..., Any], source_checksum: int) -> Callable[..., Any]:
    @numba.njit(cache=True, nogil=True)
    def call(*arguments: Any) -> Any:
        _ = source_checksum  # numba keys its cache on this file and on closures, not on callees
        return function(*arguments)

    return call


for _module in _MODULES:
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(forceinline=True)(_function)
_checksum = zlib.crc32("".join(map(inspect.getsource, _MODULES)).encode())
walk, mark = _compile(fills.walk, _checksum), _compile(fills.mark, _checksum)
entry_levels = _compile(fills.entry_levels, _checksum)
