"""The tester's loops and the rule behind them, compiled."""

import inspect
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numba
from numba.extending import register_jitable

from metagate.core import costs, rule
from metagate.trainer.backtest import fills

_MODULES = (rule, costs, fills)


def make_compilable(*modules: ModuleType) -> None:
    """Their functions must make no array. Counting references would make them ten times slower.

    Nor may they divide by zero, which is not checked.
    """
    for module in modules:
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)


def compile_entry(function: Callable[..., Any], *modules: ModuleType) -> Callable[..., Any]:
    """It is compiled again when the source of the tester or of any of `modules` changes."""
    checksum = zlib.crc32("".join(map(inspect.getsource, (*_MODULES, *modules))).encode())

    def call(*arguments: Any) -> Any:
        return function(*arguments)

    # numba names its cache files after the function, and does not notice a change in a callee.
    # It would also fail on an older version's file, if that names a class that is gone.
    call.__qualname__ = f"{function.__name__}_{checksum:08x}"
    return numba.njit(cache=True, nogil=True)(call)


make_compilable(*_MODULES)
walk, mark = compile_entry(fills.walk), compile_entry(fills.mark)
entry_levels = compile_entry(fills.entry_levels)
