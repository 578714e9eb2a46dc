"""Every setting, with its default and meaning. `docs/settings.md` is generated from here."""

from metagate.core.settings.account import AccountSettings as AccountSettings
from metagate.core.settings.account import FundedSettings as FundedSettings
from metagate.core.settings.bars import BarSettings as BarSettings
from metagate.core.settings.costs import CostSettings as CostSettings
from metagate.core.settings.instrument import InstrumentSettings as InstrumentSettings
from metagate.core.settings.market import OVERRIDABLE as OVERRIDABLE
from metagate.core.settings.market import Market as Market
from metagate.core.settings.market import market_name as market_name
from metagate.core.settings.monitor import AlertSettings as AlertSettings
from metagate.core.settings.monitor import MonitorSettings as MonitorSettings
from metagate.core.settings.risk import RiskSettings as RiskSettings
from metagate.core.settings.root import CONFIG_FORMAT as CONFIG_FORMAT
from metagate.core.settings.root import Settings as Settings
from metagate.core.settings.rule import RuleSettings as RuleSettings
from metagate.core.settings.schedule import ScheduleSettings as ScheduleSettings
from metagate.core.settings.secrets import Secrets as Secrets
from metagate.core.settings.section import WEEKDAYS as WEEKDAYS
from metagate.core.settings.section import Section as Section
from metagate.core.settings.terminal import TerminalSettings as TerminalSettings
from metagate.core.settings.training import ArticleSettings as ArticleSettings
from metagate.core.settings.training import TrainingSettings as TrainingSettings
