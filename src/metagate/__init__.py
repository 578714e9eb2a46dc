"""metagate's Python API: all that the commands do.

Each name is imported on first use, so that the command line starts fast. A new one goes in both
lists: the imports are for type checkers and editors, and `_NAMES` is for running.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metagate.api.account import backtest_account as backtest_account
    from metagate.api.account import replay_account as replay_account
    from metagate.api.account import walk_forward_account as walk_forward_account
    from metagate.api.account_result import AccountTestResult as AccountTestResult
    from metagate.api.adopt import AdoptionResult as AdoptionResult
    from metagate.api.adopt import adopt as adopt
    from metagate.api.backtest import BacktestResult as BacktestResult
    from metagate.api.backtest import backtest as backtest
    from metagate.api.backtest import replay as replay
    from metagate.api.backup import BackupResult as BackupResult
    from metagate.api.backup import backup as backup
    from metagate.api.bars import BarQuality as BarQuality
    from metagate.api.bars import describe_bars as describe_bars
    from metagate.api.control import Acknowledgement as Acknowledgement
    from metagate.api.control import flatten as flatten
    from metagate.api.control import pause as pause
    from metagate.api.control import resume as resume
    from metagate.api.control import retrain as retrain
    from metagate.api.decisions import DecisionHistory as DecisionHistory
    from metagate.api.decisions import decisions as decisions
    from metagate.api.demo import DemoResult as DemoResult
    from metagate.api.demo import demo as demo
    from metagate.api.doctor import Diagnosis as Diagnosis
    from metagate.api.doctor import doctor as doctor
    from metagate.api.effect import effect as effect
    from metagate.api.features import compute_features as compute_features
    from metagate.api.init import NewConfig as NewConfig
    from metagate.api.init import init as init
    from metagate.api.models import BundleInfo as BundleInfo
    from metagate.api.models import CurrentBundle as CurrentBundle
    from metagate.api.models import ModelComparison as ModelComparison
    from metagate.api.models import compare_models as compare_models
    from metagate.api.models import list_models as list_models
    from metagate.api.models import promote_model as promote_model
    from metagate.api.models import rollback_model as rollback_model
    from metagate.api.models import show_model as show_model
    from metagate.api.models import unpin_model as unpin_model
    from metagate.api.reload import ReloadResult as ReloadResult
    from metagate.api.reload import reload as reload
    from metagate.api.run import run as run
    from metagate.api.scan import ScanResult as ScanResult
    from metagate.api.scan import scan as scan
    from metagate.api.service import ServiceResult as ServiceResult
    from metagate.api.service import install_service as install_service
    from metagate.api.service import uninstall_service as uninstall_service
    from metagate.api.simulator import generate_bars as generate_bars
    from metagate.api.simulator import serve_simulator as serve_simulator
    from metagate.api.status import Status as Status
    from metagate.api.status import status as status
    from metagate.api.trades import TradeHistory as TradeHistory
    from metagate.api.trades import compare_trades as compare_trades
    from metagate.api.trades import trades as trades
    from metagate.api.train import TrainingResult as TrainingResult
    from metagate.api.train import train as train
    from metagate.api.walk_forward import WalkForwardResult as WalkForwardResult
    from metagate.api.walk_forward import walk_forward as walk_forward
    from metagate.core.bars import Bars as Bars
    from metagate.core.errors import InputError as InputError
    from metagate.core.errors import MetagateError as MetagateError
    from metagate.core.extension import Feature as Feature
    from metagate.core.extension import Label as Label
    from metagate.core.extension import feature as feature
    from metagate.core.extension import label as label
    from metagate.core.manifest import Manifest as Manifest
    from metagate.core.manifest import Verdict as Verdict
    from metagate.core.registry import BundleError as BundleError
    from metagate.daemon.doctor.finding import Finding as Finding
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

_NAMES = {
    "api.account": ("backtest_account", "replay_account", "walk_forward_account"),
    "api.account_result": ("AccountTestResult",),
    "api.adopt": ("AdoptionResult", "adopt"),
    "api.backtest": ("BacktestResult", "backtest", "replay"),
    "api.backup": ("BackupResult", "backup"),
    "api.bars": ("BarQuality", "describe_bars"),
    "api.control": ("Acknowledgement", "flatten", "pause", "resume", "retrain"),
    "api.decisions": ("DecisionHistory", "decisions"),
    "api.demo": ("DemoResult", "demo"),
    "api.doctor": ("Diagnosis", "doctor"),
    "api.effect": ("effect",),
    "api.features": ("compute_features",),
    "api.init": ("NewConfig", "init"),
    "api.models": (
        "BundleInfo",
        "CurrentBundle",
        "ModelComparison",
        "compare_models",
        "list_models",
        "promote_model",
        "rollback_model",
        "show_model",
        "unpin_model",
    ),
    "api.reload": ("ReloadResult", "reload"),
    "api.run": ("run",),
    "api.scan": ("ScanResult", "scan"),
    "api.service": ("ServiceResult", "install_service", "uninstall_service"),
    "api.simulator": ("generate_bars", "serve_simulator"),
    "api.status": ("Status", "status"),
    "api.trades": ("TradeHistory", "compare_trades", "trades"),
    "api.train": ("TrainingResult", "train"),
    "api.walk_forward": ("WalkForwardResult", "walk_forward"),
    "core.bars": ("Bars",),
    "core.errors": ("InputError", "MetagateError"),
    "core.extension": ("Feature", "Label", "feature", "label"),
    "core.manifest": ("Manifest", "Verdict"),
    "core.registry": ("BundleError",),
    "daemon.doctor.finding": ("Finding",),
    "data": ("read_bars", "read_table"),
    "trainer.causal.effect": ("Effect", "estimate_effect"),
    "trainer.causal.estimators": (
        "AIPW",
        "DoubleML",
        "Matching",
        "RLearner",
        "SLearner",
        "TLearner",
        "XLearner",
    ),
    "trainer.causal.matching": ("Match",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # hidden, so that a type checker still reports a misspelt name
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'metagate' has no attribute {name!r}")
        return getattr(import_module(f"metagate.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
