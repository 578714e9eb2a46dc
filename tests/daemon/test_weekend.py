from datetime import datetime

from metagate.core.rule import BUY
from metagate.core.timeframes import DAY, HOUR, to_seconds
from metagate.simulator.terminal import SimulatedSymbol
from tests.daemon.rig import hourly_bars

FLAT_WEEKEND = {"risk": {"flat_weekend_from": "fri 22:00"}}


def test_a_market_that_always_closes_earlier_is_flat_for_its_last_bar(make_rig):
    bars = hourly_bars()
    rig = make_rig(FLAT_WEEKEND, [SimulatedSymbol(bars[bars.time % DAY < 18 * HOUR])])
    rig.start().next_bar(BUY)

    assert rig.skip_to(datetime(2024, 1, 12, 16)).exposure == [0.1]
    assert rig.next_bar().exposure == []
    assert rig.journal.trades()[-1].exit_reason == "weekend"
    assert rig.next_bar().exposure == [0.1]


def test_it_is_flat_on_the_eve_of_good_friday(make_rig):
    rig = make_rig(FLAT_WEEKEND, start=datetime(2024, 3, 28, 19)).start()

    assert rig.next_bar(BUY).exposure == [0.1]
    assert rig.skip_to(datetime(2024, 3, 28, 23)).exposure == []
    assert rig.next_bar().exposure == []


def test_a_close_that_nobody_could_foresee_alerts_when_it_should_have_been_flat(make_rig):
    rig = make_rig(FLAT_WEEKEND).start().next_bar(BUY)
    closes = to_seconds(datetime(2024, 1, 12, 15))
    rig.mt5.back_office.remove_bars("EURUSD", closes, closes + DAY)

    assert rig.skip_to(closes - 2).skip_to(closes + 6 * HOUR).heard("weekend_missed") == []
    assert len(rig.skip_to(closes + 7 * HOUR, seconds=30).heard("weekend_missed")) == 1
