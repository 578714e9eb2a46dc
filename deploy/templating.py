"""Fills the templates of the config, the systemd units and the Windows task."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, escape: Callable[[Any], str], **values: Any) -> str:
    """Every value passes through `escape`, so that none can be taken for the file's own syntax."""
    environment = Environment(
        loader=PackageLoader("metagate.deploy"),
        finalize=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)
