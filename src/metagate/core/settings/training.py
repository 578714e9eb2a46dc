"""`[training]`: how a bundle is made."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from metagate.core.settings.section import (
    LISTED,
    ConfigPath,
    Moment,
    Periods,
    Section,
    recased,
    setting,
)

if TYPE_CHECKING:
    from metagate.core.extension import Extension


class ArticleSettings(Section):
    candidates: int = setting(
        25, "How many pairs of main and meta models are trained.", ge=1, le=500
    )
    fold_candidates: int = setting(
        2, "The most candidates in each fold of the verdict.", ge=1, le=500
    )
    trade: Literal["mean", "best"] = setting(
        "mean", "Trade the `mean` of the candidates, or the `best` one."
    )
    min_horizon: int = setting(1, "The fewest bars that a label looks ahead.", ge=1)
    max_horizon: int = setting(25, "The most bars that a label looks ahead.", ge=1, le=10_000)
    learners: int | None = setting(
        None,
        "The meta-learners of each candidate. Unset: 15, or 5 in `article-fast`.",
        ge=1,
        le=1000,
    )
    iterations: int | None = setting(
        None, "The trees of a meta-learner. Unset: 25, or 10 in `article-fast`.", ge=1, le=5000
    )
    depth: int | None = setting(
        None, "The depth of those trees. Unset: 2, or 1 in `article-fast`.", ge=1, le=8
    )
    learner_share: float = setting(
        0.5, "The share of the rows that a meta-learner is fitted on.", ge=0.05, le=0.95
    )
    bad_fraction: float | None = setting(
        None,
        "Drop the rows that were missed more than this times the mean. Unset: 0.3, or 0.4 in "
        "`article-fast`.",
        ge=0,
    )
    main_iterations: int = setting(200, "The most trees in a main model.", ge=1, le=5000)
    main_early_stop: int = setting(
        25, "A main model stops after this many trees without better accuracy.", ge=1
    )
    meta_iterations: int = setting(100, "The most trees in a meta model.", ge=1, le=5000)
    meta_early_stop: int = setting(
        15, "A meta model stops after this many trees without a better F1 score.", ge=1
    )
    final_depth: int = setting(6, "The depth of the trees in the main and meta models.", ge=1, le=8)
    final_share: float = setting(
        0.8, "The share of the rows that those two are fitted on.", ge=0.05, le=0.95
    )
    borders: int = setting(32, "How many places a tree may split a feature at.", ge=1, le=254)
    gate: float = setting(0.5, "The meta probability that opens the gate.", ge=0, lt=1)

    @model_validator(mode="after")
    def _horizons_in_order(self) -> Self:
        if self.min_horizon > self.max_horizon:
            raise ValueError("min_horizon is above max_horizon")
        return self


class TrainingSettings(Section):
    recipe: Annotated[str, recased(str.lower)] = setting(
        "default", "How to train: `default`, `article` or `article-fast`."
    )
    seed: int = setting(0, "The random seed. The same seed and bars give the same models.", ge=0)
    tries: int = setting(
        1,
        "How many markets and settings this one was picked from. The more there were, the more "
        "evidence `proven` needs.",
        ge=1,
        le=10**9,
    )
    start: Moment | None = setting(None, "Train on bars from this server time on.", alias="from")
    until: Moment | None = setting(None, "Train on bars before this server time.")
    history_bars: int = setting(
        50_000, "How many of the archive's newest bars a retraining uses.", ge=1
    )
    min_bars: int = setting(1_000, "The fewest bars that a training accepts.", ge=500)
    timeout_minutes: float = setting(
        60.0, "A retraining that takes longer is ended, and counts as failed.", gt=0
    )
    keep_bundles: int = setting(
        12, "How many bundles the daemon keeps for each market. It deletes older ones.", ge=2
    )
    features: dict[str, Periods] | None = setting(
        None,
        "The periods of each [feature family](experiments.md#features), in place of the recipe's "
        "own.",
    )
    extension: ConfigPath | None = setting(None, "A Python file of your own features and label.")
    related: Annotated[list[str], LISTED] = setting(
        [],
        "Other symbols and timeframes to use as features, such as `GBPUSD`, `D1` or `XAUUSD_H4`.",
        max_length=20,
    )
    article: ArticleSettings = Field(default_factory=ArticleSettings)
    _functions: "Extension | None" = None  # passed from Python, which no config can do

    @property
    def functions(self) -> "Extension | None":
        """Where set, it is used in place of the file `extension`, and includes what that holds."""
        return self._functions

    def with_functions(self, functions: "Extension") -> Self:
        copy = self.model_copy()
        copy._functions = functions
        return copy
