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
    candidates: int = setting(25, "Pairs of final models.", ge=1, le=500)
    fold_candidates: int = setting(2, "The most in each of the verdict's folds.", ge=1, le=500)
    trade: Literal["mean", "best"] = setting("mean", "`mean` of the candidates, or the `best`.")
    min_horizon: int = setting(1, "A label looks ahead at least this many bars,", ge=1)
    max_horizon: int = setting(25, "and at most this many.", ge=1, le=10_000)
    learners: int | None = setting(
        None, "Meta-learners for each candidate. Unset: 15, or 5 in `article-fast`.", ge=1, le=1000
    )
    iterations: int | None = setting(None, "Of a meta-learner. Unset: 25, or 10.", ge=1, le=5000)
    depth: int | None = setting(None, "Of a meta-learner. Unset: 2, or 1.", ge=1, le=8)
    learner_share: float = setting(0.5, "Of the rows, to fit a meta-learner.", ge=0.05, le=0.95)
    bad_fraction: float | None = setting(
        None, "Drop rows missed more than this times the mean. Unset: 0.3, or 0.4.", ge=0
    )
    main_iterations: int = setting(200, "The most trees in a main model.", ge=1, le=5000)
    main_early_stop: int = setting(25, "Its trees without better accuracy.", ge=1)
    meta_iterations: int = setting(100, "The most trees in a meta model.", ge=1, le=5000)
    meta_early_stop: int = setting(15, "Its trees without better F1.", ge=1)
    final_depth: int = setting(6, "Of both final models.", ge=1, le=8)
    final_share: float = setting(0.8, "Of the rows, to fit a final model.", ge=0.05, le=0.95)
    borders: int = setting(32, "Places at which a tree may split a feature.", ge=1, le=254)
    gate: float = setting(0.5, "The meta probability that opens the gate.", ge=0, lt=1)

    @model_validator(mode="after")
    def _horizons_in_order(self) -> Self:
        if self.min_horizon > self.max_horizon:
            raise ValueError("min_horizon is above max_horizon")
        return self


class TrainingSettings(Section):
    recipe: Annotated[str, recased(str.lower)] = setting(
        "default", "`default`, `article` or `article-fast`."
    )
    seed: int = setting(0, "The same seed and bars give the same models.", ge=0)
    tries: int = setting(
        1,
        "How many markets and settings this one was picked from. Its verdicts allow for them.",
        ge=1,
        le=10**9,
    )
    start: Moment | None = setting(None, "Train on bars from this server time on.", alias="from")
    until: Moment | None = setting(None, "Train on bars before this server time.")
    history_bars: int = setting(
        50_000, "How many of the archive's newest bars a retraining uses.", ge=1
    )
    min_bars: int = setting(1_000, "With fewer bars there is no training.", ge=500)
    timeout_minutes: float = setting(60.0, "A longer retraining is ended and fails.", gt=0)
    keep_bundles: int = setting(12, "The daemon deletes older bundles.", ge=2)
    features: dict[str, Periods] | None = setting(
        None, "Periods by feature family, in place of the recipe's own."
    )
    extension: ConfigPath | None = setting(None, "A Python file of your own features and label.")
    related: Annotated[list[str], LISTED] = setting(
        [], "Other symbols and timeframes as features: `GBPUSD`, `D1`, `XAUUSD_H4`.", max_length=20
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
