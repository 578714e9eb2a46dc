"""CatBoost's fits. Importing it takes a while, so a training that needs no new fit does not."""

from typing import Any

from catboost import CatBoost, Pool
from numpy.typing import NDArray

from metagate.core.bars import Ints
from metagate.trainer.learning.cores import FITTING, on_this_core
from metagate.trainer.learning.forest import Columns

# Fits run side by side, one on each core, so results do not depend on the number of cores.
_QUIET = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
_BORDER_ROWS = 4_096  # plenty to place a few dozen borders, and sorting all rows is slow


@on_this_core()
def quantised(columns: Columns, target: NDArray[Any], borders: int) -> Pool:
    pool = Pool(columns.T, target, thread_count=1)
    pool.quantize(border_count=borders, dev_max_subset_size_for_build_borders=_BORDER_ROWS)
    return pool


@on_this_core()
def subset(pool: Pool, rows: Ints) -> Pool:
    return pool.slice(rows.tolist())  # CatBoost reads a list several times as fast as an array


class _Model(CatBoost):  # type: ignore[misc]
    def get_feature_importance(self, *_: Any, **__: Any) -> None:
        """Every fit would ask for it, on all cores. `Forest` works out its own."""


def boost(pool: Pool, check: Pool | None = None, **parameters: Any) -> CatBoost:
    with FITTING:
        return _Model(_QUIET | parameters).fit(pool, eval_set=check)
