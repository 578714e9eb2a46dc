"""Weekly retraining of real markets, once and through the years, beside the plain recipe."""

import json
import statistics
import tempfile
from collections.abc import Iterator

from benchmarks import edges
from benchmarks.measure import METAGATE, Row, duration, run, versus
from benchmarks.training import TRAINING_BARS, plain_recipe_seconds, real_file
from metagate.core.timeframes import WEEK, to_iso

START = "2018-01-01"
WEEKS = 3


def rows() -> Iterator[Row]:
    peer = plain_recipe_seconds()
    yield _retraining(peer)
    files = edges.book_files()
    one = _walk_forward(next(file for file in files if file.stem == "EURUSD_H1"))
    what = f"`walk-forward`, weekly, one real market, {json.loads(one.out)['trainings']} trainings"
    yield versus(what, one.seconds, "one plain recipe", peer, 5)

    book = _walk_forward(*files, options=["--real"])
    times, count = book.seconds / one.seconds, len(files)
    yield Row(
        f"`walk-forward --real`, weekly, {count} real markets",
        f"{duration(book.seconds)} ({times:.1f}x), {book.megabytes:,.0f} MB",
        f"one market: {duration(one.seconds)}",
        f"{count}x the time, under 2 GB",
        times <= count and book.megabytes < 2_000,
    )


def _retraining(peer):
    """The weeks lead up to the bars that the plain recipe trains on."""
    end = edges.real(real_file().stem).time[TRAINING_BARS]
    with tempfile.TemporaryDirectory() as models:
        command = *METAGATE, "train", "--bars", real_file(), "--models", models, "--until"
        _, *later = (run(*command, to_iso(end - n * WEEK)).seconds for n in range(WEEKS, -1, -1))
    what = f"a weekly retraining with its verdict, {TRAINING_BARS:,} bars"
    return versus(what, statistics.median(later), "plain recipe", peer, 30)


def _walk_forward(*files, options=()):
    bars = (f"--bars={file}" for file in files)
    with tempfile.TemporaryDirectory() as folder:  # away from any config
        return run(
            *METAGATE, "walk-forward", *bars, "--from", START, *options, "--json", cwd=folder
        )
