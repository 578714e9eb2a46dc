"""What every HTML page shares: layout, style and charts. No page needs the internet."""

from functools import cache
from typing import TYPE_CHECKING, Any

from metagate.html import formats, scripts

if TYPE_CHECKING:
    from jinja2 import Environment

_FILTERS = (
    *("number", "money", "points", "price", "ratio", "percent", "chance"),
    *("minute", "day", "tone", "verdict_tone"),
)


def render(package: str, template: str, /, *, served: bool = False, **values: Any) -> str:
    """Fill a template that lies in `package`. It may extend `base.html`.

    A page carries the chart library inside it, unless it is `served` next to `plotly.js`.
    """
    page = _environment(package).get_template(template)
    return page.render(values, served=served, scripts=scripts)


@cache
def _environment(package: str) -> "Environment":
    # Commands that only format numbers import this package too, and need no templates.
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader(__name__, ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(formats, name) for name in _FILTERS}
    return environment
