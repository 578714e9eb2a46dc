"""metagate's Python API. Each name is imported on first use, so the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from core.bars import Bars as Bars
    from core.errors import InputError as InputError
    from core.extension import feature as feature
    from core.extension import label as label
    from core.reading import read_bars as read_bars
    from core.reading import read_table as read_table
    from metagate.experiments import train as train
    from metagate.experiments import walk_forward as walk_forward
    from metagate.trials import backtest as backtest
    from trainer.causal.effect import Effect as Effect
    from trainer.causal.effect import estimate_effect as estimate_effect
    from trainer.causal.estimators import AIPW as AIPW
    from trainer.causal.estimators import DoubleML as DoubleML
    from trainer.causal.estimators import Matching as Matching
    from trainer.causal.estimators import RLearner as RLearner
    from trainer.causal.estimators import SLearner as SLearner
    from trainer.causal.estimators import TLearner as TLearner
    from trainer.causal.estimators import XLearner as XLearner
    from trainer.causal.matching import Match as Match

_HOMES = {
    "feature": "core.extension",
    "label": "core.extension",
    "backtest": "metagate.trials",
    "train": "metagate.experiments",
    "walk_forward": "metagate.experiments",
    "Bars": "core.bars",
    "InputError": "core.errors",
    "read_bars": "core.reading",
    "read_table": "core.reading",
    "Effect": "trainer.causal.effect",
    "estimate_effect": "trainer.causal.effect",
    "AIPW": "trainer.causal.estimators",
    "DoubleML": "trainer.causal.estimators",
    "Matching": "trainer.causal.estimators",
    "RLearner": "trainer.causal.estimators",
    "SLearner": "trainer.causal.estimators",
    "TLearner": "trainer.causal.estimators",
    "XLearner": "trainer.causal.estimators",
    "Match": "trainer.causal.matching",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'metagate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
