"""What a scan found: each market and setting that it tried, best first."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from metagate.core.manifest import Verdict
from metagate.core.settings import Market
from metagate.core.timeframes import Timeframe
from metagate.trainer.backtest.assumed_costs import pricing_caveats
from metagate.trainer.validation.on_folds import Judgement

_CURVE_POINTS = 120
_OUTCOMES = ("losing", "unproven", "proven")


class SkippedInput(NamedTuple):
    """A file, symbol or market that could not be judged."""

    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class MarketScore:
    """One market under one choice of settings. It keeps no bars, so a scan's memory stays flat."""

    market: str  # its name
    symbol: str
    timeframe: Timeframe
    point: float
    verdict: Verdict  # `unseen` holds the out-of-sample figures, in price units
    times: list[int] = field(repr=False)  # of some of the out-of-sample bars
    equity_points: list[float] = field(repr=False)  # at those bars
    file: Path | None = None  # None for the terminal's bars
    varied: dict[str, Any] = field(default_factory=dict)  # by dotted key
    caveats: list[str] = field(default_factory=list)
    config: str = ""  # its `[[markets]]` block

    @classmethod
    def of(cls, market: Market, judgement: Judgement) -> Self:
        names, result = judgement.dataset.features.names, judgement.judge.result
        leading = names[int(judgement.fit.models.importance(len(names)).argmax())]
        kept = np.unique(np.linspace(0, len(result.equity) - 1, _CURVE_POINTS).astype(int))
        point = result.bars.point
        return cls(
            market.name,
            market.symbol,
            market.timeframe,
            point,
            judgement.verdict(leading),
            result.times[kept].tolist(),
            (result.equity[kept] / point).round(1).tolist(),
            caveats=pricing_caveats(result.quotes),
        )

    @property
    def merit(self) -> tuple[int, int, float]:
        """Within a verdict, a profit beats no trade, and that beats a loss.

        Profits are ordered by the evidence for their timing, since a trend can lift a Sharpe ratio.
        """
        figures, effect = self.verdict.unseen, self.verdict.effect
        sign = int(np.sign(figures["net"]))
        evidence = effect.t / effect.t_needed if effect and sign > 0 else figures["sharpe"]
        return _OUTCOMES.index(self.verdict.outcome), sign, evidence

    def summary(self) -> dict[str, Any]:
        figures, effect = self.verdict.unseen, self.verdict.effect
        return {
            "market": self.market,
            "symbol": self.symbol,
            "timeframe": self.timeframe,
            "file": self.file,
            "settings": self.varied,
            "verdict": self.verdict.outcome,
            **{key: figures[key] for key in ("sharpe", "trades", "from", "to")},
            "net_points": round(figures["net"] / self.point, 1),
            "max_drawdown_points": round(figures["max_drawdown"] / self.point, 1),
            "t": effect and effect.t,
            "t_needed": effect and effect.t_needed,
            "reasons": self.verdict.reasons,
            "caveats": self.caveats,
            "config": self.config,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    tries: int  # that each verdict allows for
    results: list[MarketScore]  # best first
    skipped: list[SkippedInput]

    @property
    def proven(self) -> list[MarketScore]:
        return [score for score in self.results if score.verdict.outcome == "proven"]

    @property
    def conclusion(self) -> str:
        count, tries = len(self.proven), f"{self.tries:,} {'try' if self.tries == 1 else 'tries'}"
        if count:
            return f"Of {tries}, {count:,} {'is' if count == 1 else 'are'} proven."
        luck = " The best of several tries often looks good by luck alone." * (self.tries > 1)
        return f"Nothing here is worth trading with real money: of {tries}, none is proven.{luck}"
