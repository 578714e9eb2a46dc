"""The recipes by name. To add one, write a `Recipe` and list it here."""

from collections.abc import Callable

from metagate.core.errors import InputError, suggestion
from metagate.core.settings import TrainingSettings
from metagate.trainer.recipes.article import Article, Learners
from metagate.trainer.recipes.base import Recipe
from metagate.trainer.recipes.default import Default

RECIPES: dict[str, Callable[[TrainingSettings], Recipe]] = {
    "default": lambda settings: Default(),
    "article": lambda settings: Article(settings.article, Learners(15, 25, 2, 0.3)),
    "article-fast": lambda settings: Article(settings.article, Learners(5, 10, 1, 0.4)),
}


def recipe_for(settings: TrainingSettings) -> Recipe:
    if settings.recipe not in RECIPES:
        name = settings.recipe
        raise InputError(f"There is no recipe {name!r}. {suggestion(name, RECIPES)}")
    return RECIPES[settings.recipe](settings)
