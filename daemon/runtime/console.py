"""Log lines for stderr, written so that trading never waits for a reader."""

import logging
import sys
from contextlib import suppress
from queue import Full, Queue
from threading import Thread

_MOST_WAITING_LINES = 1_000  # further ones are only in the log file
_LAST_LINES_SECONDS = 1


class Console(logging.Handler):
    """A write blocks while text is selected in a Windows console, or a pipe is not read."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: Queue[str | None] = Queue(_MOST_WAITING_LINES)
        self._writer = Thread(target=self._write, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Full):
            self._lines.put_nowait(self.format(record))

    def close(self) -> None:
        with suppress(Full):
            self._lines.put(None, timeout=_LAST_LINES_SECONDS)
            self._writer.join(_LAST_LINES_SECONDS)
        super().close()

    def _write(self) -> None:
        # Not through sys.stderr, whose lock Python needs to start a process and to exit.
        descriptor, encoding = sys.stderr.fileno(), sys.stderr.encoding
        with (
            suppress(OSError),
            open(descriptor, "w", 1, encoding, "backslashreplace", closefd=False) as stream,
        ):
            stream.writelines(f"{line}\n" for line in iter(self._lines.get, None))
