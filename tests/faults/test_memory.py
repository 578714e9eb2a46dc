import gc
import multiprocessing
import random
import sys
from datetime import datetime

import psutil
import pytest

from metagate.core.rule import BUY, FLAT, SELL
from metagate.core.timeframes import DAY, to_seconds
from metagate.simulator.books import Books
from metagate.simulator.markets import generate
from metagate.simulator.terminal import Outcome, SimulatedAccount, SimulatedSymbol
from tests.daemon.rig import Rig

START = datetime(2020, 1, 6)


def five_years(folder):
    """The whole worker, with lost replies and monthly retraining. Measures at each year's end."""
    markets = [
        generate(8_800, seed=seed, symbol=f"PAIR{seed}", timeframe="H4", start=datetime(2019, 8, 1))
        for seed in range(10)
    ]
    config = {
        "schedule": {"cron": "0 6 1 * *"},
        "training": {"history_bars": 500, "min_bars": 500},
    }
    rig = Rig(
        folder,
        config,
        list(map(SimulatedSymbol, markets)),
        START,
        account=SimulatedAccount(balance=1e9),
    )
    rig.start()
    draw, marks, deals, swaps = random.Random(0), [], 0, 0
    times, year_end = markets[0].time, to_seconds(START) + 365 * DAY
    for time in times[times > to_seconds(START)]:
        rig.signal = {name: draw.choice((BUY, SELL, FLAT)) for name in rig.worker.engine.strategies}
        if draw.random() < 0.02:
            rig.mt5.faults.outcomes.append(Outcome(None, fills=draw.choice((0.0, 1.0))))
        rig.skip_to(time, seconds=1)
        while rig.trainings:
            rig.trainings.pop().succeed()
            rig.run(1)
        swaps += len(rig.heard("bundle_swapped"))
        rig.alerts.clear()
        if not time % (7 * DAY):
            deals += forget_closed_positions(rig.mt5)
        if time >= year_end:
            deals += forget_closed_positions(rig.mt5)
            gc.collect()
            marks.append((sys.getallocatedblocks(), psutil.Process().memory_info().rss / 1e6))
            year_end += 365 * DAY
            if len(marks) == 5:
                return marks, deals, swaps
    raise AssertionError("the bars ran out")


def forget_closed_positions(mt5):
    """The simulator shares the process, and its history would hide the daemon's memory."""
    books, fresh = mt5.books, Books(mt5.books.account)
    old, books.deals, books.orders = books.deals, fresh.deals, fresh.orders
    for deal in old.records:
        if deal.position_id in books.positions or deal.time > mt5.broker.now - DAY:
            books.deals.add(deal, None)
    mt5.sent.clear()
    return len(old.records) - len(books.deals.records)


@pytest.mark.slow
def test_five_years_on_ten_markets_leave_memory_flat(tmp_path):
    with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
        marks, deals, swaps = fresh_process.apply(five_years, (tmp_path,))
    print(marks, deals, swaps)
    (first_objects, first_megabytes), *_, (objects, megabytes) = marks
    assert deals > 50_000
    assert swaps > 500
    # The index of trainings grows by design; one object kept for each trade would be far more.
    assert objects - first_objects < 10_000
    assert megabytes - first_megabytes < 5
