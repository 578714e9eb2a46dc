"""What every HTML page shares: layout, style and charts. No page has a script or outside asset."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from metagate.html.axes import number

#: Should text ever escape as markup, it could still neither run nor fetch anything.
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'"
)


def render(package: str, template: str, /, **values: Any) -> str:
    """Fill a template that lies in `package`. It may extend `base.html`."""
    return _environment(package).get_template(template).render(values, policy=POLICY)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader(__name__, ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.filters["percent"] = lambda share: "-" if share is None else f"{share:.0%}"
    environment.filters["chance"] = lambda chance: "-" if chance is None else f"{chance:.3f}"
    return environment
