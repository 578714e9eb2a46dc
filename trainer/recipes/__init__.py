"""The recipes by name. To add one, write a `Recipe` and list it here."""

from collections.abc import Callable

from metagate.core.errors import InputError, suggestion
from metagate.core.settings import TrainingSettings
from metagate.trainer.recipes.base import Recipe
from metagate.trainer.recipes.default import Default


def _article(
    settings: TrainingSettings, learners: int, iterations: int, depth: int, bad_fraction: float
) -> Recipe:
    from metagate.trainer.recipes.article import Article, Learners  # it imports CatBoost

    return Article(settings.article, Learners(learners, iterations, depth, bad_fraction))


RECIPES: dict[str, Callable[[TrainingSettings], Recipe]] = {
    "default": lambda settings: Default(),
    "article": lambda settings: _article(settings, 15, 25, 2, 0.3),
    "article-fast": lambda settings: _article(settings, 5, 10, 1, 0.4),
}


def recipe_for(settings: TrainingSettings) -> Recipe:
    if settings.recipe not in RECIPES:
        name = settings.recipe
        raise InputError(f"There is no recipe {name!r}. {suggestion(name, RECIPES)}")
    return RECIPES[settings.recipe](settings)
