"""metagate's Python API. Each name is imported on first use, so the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metagate.api.backtest import backtest as backtest
    from metagate.api.train import train as train
    from metagate.api.walk_forward import walk_forward as walk_forward
    from metagate.core.bars import Bars as Bars
    from metagate.core.errors import InputError as InputError
    from metagate.core.extension import feature as feature
    from metagate.core.extension import label as label
    from metagate.data import read_bars as read_bars
    from metagate.data import read_table as read_table
    from metagate.trainer.causal.effect import Effect as Effect
    from metagate.trainer.causal.effect import estimate_effect as estimate_effect
    from metagate.trainer.causal.estimators import AIPW as AIPW
    from metagate.trainer.causal.estimators import DoubleML as DoubleML
    from metagate.trainer.causal.estimators import Matching as Matching
    from metagate.trainer.causal.estimators import RLearner as RLearner
    from metagate.trainer.causal.estimators import SLearner as SLearner
    from metagate.trainer.causal.estimators import TLearner as TLearner
    from metagate.trainer.causal.estimators import XLearner as XLearner
    from metagate.trainer.causal.matching import Match as Match

_HOMES = {
    "feature": "metagate.core.extension",
    "label": "metagate.core.extension",
    "backtest": "metagate.api.backtest",
    "train": "metagate.api.train",
    "walk_forward": "metagate.api.walk_forward",
    "Bars": "metagate.core.bars",
    "InputError": "metagate.core.errors",
    "read_bars": "metagate.data",
    "read_table": "metagate.data",
    "Effect": "metagate.trainer.causal.effect",
    "estimate_effect": "metagate.trainer.causal.effect",
    "AIPW": "metagate.trainer.causal.estimators",
    "DoubleML": "metagate.trainer.causal.estimators",
    "Matching": "metagate.trainer.causal.estimators",
    "RLearner": "metagate.trainer.causal.estimators",
    "SLearner": "metagate.trainer.causal.estimators",
    "TLearner": "metagate.trainer.causal.estimators",
    "XLearner": "metagate.trainer.causal.estimators",
    "Match": "metagate.trainer.causal.matching",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metagate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
