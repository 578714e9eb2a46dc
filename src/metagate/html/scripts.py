"""The scripts that a page runs, and the content policy that lets nothing else run."""

import gzip
import hashlib
from base64 import b64encode
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

_OWN = ("charts.js", "candles.js", "page.js")


def plotly_path() -> Path:
    """The chart library, in the installed package, which is found without importing it."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


@cache
def packed_plotly() -> Markup:
    return pack(plotly_path().read_bytes())


def pack(content: bytes) -> Markup:
    """Compressed, as text that can stand in a page. Higher levels are slow and save 4%."""
    return Markup(b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode())


@cache
def own() -> Markup:
    return Markup("".join((files(__package__) / name).read_text("utf-8") for name in _OWN))


def policy(served: bool) -> str:
    """Should text ever escape as markup, it could still neither run nor reach another site."""
    digest = b64encode(hashlib.sha256(own().encode()).digest()).decode()
    library = "'self'; connect-src 'self'" if served else "blob:"
    return (
        f"default-src 'none'; script-src 'sha256-{digest}' {library}; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
