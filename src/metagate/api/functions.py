"""Features and a label that are passed as functions, in place of a file."""

import dis
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from metagate.core.errors import InputError
from metagate.core.extension import FROM_FUNCTIONS, Extension, Feature, Label, read_source
from metagate.core.registry import checksum
from metagate.core.settings import Market

#: Each is named after its function, unless a mapping names it.
OwnFeatures = Sequence[Feature] | Mapping[str, Feature]


class _Functions(Extension):
    def __init__(
        self, features: dict[str, Feature], label: Label | None, file: Extension | None
    ) -> None:
        self.features = (file.features if file else {}) | features
        self.label = label or (file.label if file else None)
        described = [
            (name, own.lookback, *_describe(own.compute)) for name, own in features.items()
        ]
        of_features = checksum(repr([file and file.checksum, described]).encode())
        of_label = checksum(repr(label and [label.horizon, *_describe(label.compute)]).encode())
        self.checksum = f"{FROM_FUNCTIONS}{of_features} {of_label}"

    def gives_features_of(self, recorded: str | None) -> bool:
        """Scoring needs no label, so that part of the checksum may differ."""
        return bool(recorded and recorded.startswith(self.checksum.rpartition(" ")[0]))


def with_functions(market: Market, features: OwnFeatures, label: Label | None = None) -> Market:
    """The market, with these added to what its `training.extension` holds."""
    if not features and label is None:
        return market
    if label is not None and not isinstance(label, Label):
        raise InputError("Mark the label with its horizon, as in metagate.label(horizon=6)(mine).")
    path = market.training.extension
    file = Extension(path, read_source(path)) if path else None
    training = market.training.with_functions(_Functions(_by_name(features), label, file))
    return market.model_copy(update={"training": training})


def _by_name(features: OwnFeatures) -> dict[str, Feature]:
    given = [features] if callable(features) else features
    listed = list(given.values() if isinstance(given, Mapping) else given)
    if not all(isinstance(own, Feature) for own in listed):
        raise InputError(
            "Mark each feature with the bars that it needs, as in "
            "metagate.feature(lookback=20)(mine)."
        )
    named = dict(given) if isinstance(given, Mapping) else {own.name: own for own in listed}
    if len(named) < len(listed):
        raise InputError("Two features have one name. Pass a dict of them, by names of your own.")
    return named


def _describe(value: Any, within: tuple[Callable[..., Any], ...] = ()) -> Iterator[object]:
    """What decides a function's results, but not where it stands, so a cell may be run again.

    That is its code, the plain values that it refers to, and the functions beside it that it
    calls. Other objects, such as a DataFrame, count only by their type.
    """
    parts: Sequence[Any] = ()
    match value:
        case None | int() | float() | str() | bytes():
            yield value
        case tuple() | list():
            parts = value
        case frozenset():  # its order differs from one process to the next
            yield sorted(map(repr, value))
        case dict():
            parts = list(value.items())
        case CodeType():
            parts = value.co_code, value.co_names, value.co_consts
        case partial():
            parts = value.func, value.args, value.keywords
        case Feature():
            parts = (value.compute,)
        case FunctionType() if not within or _is_new_neighbour(value, within):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = [value.__globals__.get(name) for name in _names_in(value.__code__)]
            parts = value.__code__, value.__defaults__, value.__kwdefaults__, cells, used
            within = (*within, value)
        case _:
            yield type(value).__name__
    for part in parts:
        yield from _describe(part, within)


def _is_new_neighbour(function: FunctionType, within: tuple[Callable[..., Any], ...]) -> bool:
    return function not in within and function.__module__ == within[0].__module__


def _names_in(code: CodeType) -> Iterator[str]:
    """The global names that it loads, in its inner functions too."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
