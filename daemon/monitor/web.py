"""The routes of the status page. None of them changes anything."""

import hmac
import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from flask import Flask, Response, jsonify, request, send_file
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import NotFound

from metagate.core.errors import MetagateError
from metagate.core.registry import REPORT
from metagate.core.settings import Settings
from metagate.core.timeframes import DAY
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.market_page import market_page
from metagate.daemon.monitor.metrics import metrics
from metagate.daemon.monitor.pages import status_page
from metagate.daemon.monitor.status import read_status
from metagate.daemon.state.last_good_config import last_applied
from metagate.html import scripts

_HEADERS = {
    "Content-Security-Policy": f"{scripts.policy(served=True)}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
#: A stored report brings its own scripts and policy. The sandbox keeps them from our other pages.
_REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' blob:; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


def build_app(settings: Settings, token: str, comparison: Comparison) -> Flask:
    app = Flask(__name__, static_folder=None)
    monitor = settings.monitor
    names = {name.lower() for name in monitor.hostnames}
    reachable = not is_loopback(monitor.host.strip("[]"))
    if reachable:
        names |= {monitor.host.lower(), socket.gethostname().lower()}

    @app.before_request
    def guard() -> Response | None:
        # A web site can point its own name at this address, but cannot send ours as the Host.
        host = _host_name(request.headers.get("Host", ""))
        if not (is_loopback(host) or host in names or (reachable and _address(host))):
            return _plain("This host name is not allowed. Add it to monitor.hostnames.", 403)
        if token and not hmac.compare_digest(_offered_token(), token.encode()):
            refusal = _plain("Give METAGATE_TOKEN as the password, or as a Bearer token.", 401)
            refusal.headers["WWW-Authenticate"] = 'Basic realm="metagate", charset="UTF-8"'
            return refusal
        return None

    @app.after_request
    def confine(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(MetagateError)
    def unreadable(error: MetagateError) -> Response:
        return _plain(str(error), 503)

    @app.get("/")
    def page() -> str:
        return status_page(last_applied(settings))

    @app.get("/market/<name>")
    def market(name: str) -> str:
        applied = last_applied(settings)
        facts = read_status(applied)
        if not (found := [each for each in facts["markets"] if each["name"] == name]):
            raise NotFound
        before = request.args.get("before", type=float)
        return market_page(applied, facts, found[0], comparison, before)

    @app.get("/plotly.js")
    def chart_library() -> Response:
        return send_file(scripts.plotly_path(), "text/javascript", max_age=DAY)

    @app.get("/healthz")
    def health() -> tuple[Response, int]:
        facts = read_status(last_applied(settings))
        told = {key: facts[key] for key in ("state", "headline", "trouble")}
        return jsonify(told), 200 if facts["connected"] else 503

    @app.get("/metrics")
    def measures() -> Response:
        return Response(metrics(last_applied(settings)), content_type=CONTENT_TYPE_LATEST)

    @app.get("/report/<name>")
    def report(name: str) -> Response:
        applied = last_applied(settings)
        if name in (market.name for market in applied.markets):
            bundle = read_status(applied, name)["markets"][0]["bundle"]
            with suppress(OSError):
                stored = send_file(
                    (settings.models_dir / name / (bundle or "") / REPORT).absolute()
                )
                stored.headers["Content-Security-Policy"] = _REPORT_POLICY
                return stored
        raise NotFound

    return app


def _offered_token() -> bytes:
    """Werkzeug would take a Bearer token with `=` inside it for a list of parameters."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode("latin-1", "replace")  # the bytes that were sent
    given = request.authorization
    return (given.password or "").encode() if given else b""


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None


def _host_name(header: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(f"//{header}")
        if parts.netloc == header and "@" not in header:
            return parts.hostname or ""
    return ""


def _plain(text: str, status: int) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")
