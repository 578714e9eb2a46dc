"""Structured logs, and the alerts among them."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any, NamedTuple

from metagate.daemon.runtime.console import Console


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Keep a module from being imported inside the block, unless it is loaded already."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[module] is None:
            del sys.modules[module]


# structlog would load Rich, for tracebacks that we do not use. That takes 4 MB in each process.
with _hidden("rich"):
    import structlog
    from structlog.processors import JSONRenderer, TimeStamper, add_log_level, format_exc_info
    from structlog.stdlib import ProcessorFormatter
    from structlog.typing import EventDict, FilteringBoundLogger, Processor

log: FilteringBoundLogger = structlog.get_logger()
_LOGGER = logging.getLogger("metagate")
_FILE_BYTES, _OLD_FILES = 10_000_000, 5


class Alert(NamedTuple):
    """Something that is sent to the user, as well as logged."""

    event: str
    market: str  # empty for the whole account
    message: str
    trouble: bool


class _LogFile(RotatingFileHandler):
    """A full disk loses lines, without a traceback for each. The journal alerts for it."""

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


def alert(event: str, market: str, message: str, *, trouble: bool = True, **fields: Any) -> None:
    write = log.warning if trouble else log.info
    write(event, market=market, message=message, alert=True, **fields)


def is_logging() -> bool:
    """False in a replay, which need not put each of its bars into words."""
    return _LOGGER.level <= logging.INFO


def configure(
    file: Path | None = None,
    *,
    console: bool = False,
    on_alert: Callable[[Alert], None] | None = None,
) -> None:
    """JSON lines go to `file`, which only this process may write, and plain ones to stderr."""
    logger, level = _LOGGER, logging.INFO if file or console or on_alert else logging.CRITICAL
    logger.propagate = False
    logger.setLevel(level)
    for old in logger.handlers[:]:
        logger.removeHandler(old)
        old.close()

    def add(handler: logging.Handler, renderer: Processor) -> None:
        handler.setFormatter(ProcessorFormatter(renderer))
        logger.addHandler(handler)

    def pass_on(_logger: object, level: str, event: EventDict) -> EventDict:
        if on_alert and event.get("alert"):
            on_alert(Alert(event["event"], event["market"], event["message"], level != "info"))
        return event

    logger.addHandler(logging.NullHandler())
    if file:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
        add(_LogFile(file, "a", _FILE_BYTES, _OLD_FILES, "utf-8", delay=True), JSONRenderer())
    if console and sys.stderr:  # pythonw has none
        plain = structlog.dev.plain_traceback  # rich's shows local variables, secrets included
        renderer = structlog.dev.ConsoleRenderer(
            colors=False, repr_native_str=True, sort_keys=False, exception_formatter=plain
        )
        add(Console(), renderer)
    structlog.configure(
        processors=[
            add_log_level,
            TimeStamper("iso", utc=True),
            format_exc_info,
            pass_on,
            ProcessorFormatter.wrap_for_formatter,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: logger,
    )


class Alarm:
    """A condition that alerts when it begins or changes, not each time it is seen."""

    def __init__(self, event: str, market: str = "") -> None:
        self._event, self._market = event, market
        self.message = ""

    def report(self, message: str, **fields: Any) -> None:
        if message and message != self.message:
            alert(self._event, self._market, message, **fields)
        self.message = message
