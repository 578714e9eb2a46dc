"""Economic calendars, as traders download and type them."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metagate.core.blackouts import Blackouts
from metagate.core.errors import InputError
from metagate.core.settings import Market
from metagate.core.timeframes import to_iso
from metagate.data.events import read_blackouts

CALENDARS = {
    "plain": "time,currency,event\n2024-03-15 15:30,USD,Retail sales\n2024-03-15 09:00,JPY,CPI\n",
    "weekly download": (
        "Title,Country,Date,Time,Impact,Forecast,Previous\n"
        "CPI y/y,JPY,03-15-2024,9:00am,Low,0.8%,1.1%\n\n"
        '"Sales, retail",USD,03-15-2024,3:30pm,High,,\n'
    ),
    "start column": "Id,Start,Name,Impact,Currency\na,03/15/2024 15:30:00,Sales,HIGH,USD\n",
    "spreadsheet": "\ufeffDate;Time;Currency;Event\r\n15.03.2024;15:30;usd;Umsätze\r\n;;;\r\n",
    "terminal": "event_time\tcurrency_code\n2024.03.15 15:30:00\tUSD\n",
    "offset": "datetime,currency\n2024-03-15T08:30:00-04:00,USD\n",
    "zone in the header": "Time (UTC),Currency\n2024-03-15 12:30,USD\n",
    "epoch": "timestamp,currency\n1710505800,USD\n",
    "named month": 'Date,Time,Cur.\n"Mar 15, 2024",15:30,USD\n',
    "every market": "time,currency\n2024-03-15 15:30,All\n",
    "no currencies": "time,event\n2024-03-15 15:30,Sales\n",
}


@pytest.fixture
def spans(tmp_path):
    def read(text, symbol="EURUSD", clock="server", **risk):
        (path := tmp_path / "events.csv").write_bytes(text.encode())
        market = Market(symbol=symbol, timeframe="H1", risk={"blackouts": path} | risk)
        found = read_blackouts(market, None, clock)
        return [(to_iso(a)[5:16], to_iso(b)[5:16]) for a, b in zip(*found[:2], strict=True)]

    return read


@pytest.mark.parametrize("name", CALENDARS)
def test_every_spelling_gives_the_same_blackout(spans, name):
    assert spans(CALENDARS[name]) == [("03-15T15:00", "03-15T16:00")]


def test_reading_them_loads_no_pandas(tmp_path):
    for number, text in enumerate(CALENDARS.values()):
        (tmp_path / f"{number}.csv").write_bytes(text.encode())
    script = (
        "import sys, pathlib\n"
        "from metagate.core.settings import Market\n"
        "from metagate.data.events import read_blackouts\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir():\n"
        "    market = Market(symbol='EURUSD', timeframe='H1', risk={'blackouts': path})\n"
        "    read_blackouts(market, None)\n"
        "    assert 'pandas' not in sys.modules, path\n"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_a_zone_is_converted_with_the_daylight_saving_of_both_clocks(spans):
    text = "time,currency\n2024-01-15 13:30,USD\n2024-03-15 12:30,USD\n2024-04-15 13:30,USD\n"

    found = spans(text, blackout_zone="Europe/London", blackout_before_minutes=0)

    assert [start for start, _ in found] == ["01-15T15:30", "03-15T15:30", "04-15T15:30"]


def test_bars_in_utc_get_their_blackouts_in_utc(spans):
    assert spans(CALENDARS["offset"], clock="UTC") == [("03-15T12:00", "03-15T13:00")]


@pytest.mark.parametrize("time", ["All Day", "Tentative", ""])
def test_an_event_with_no_time_takes_its_day(spans, time):
    text = f"date,time,currency\n2024-03-14,10:00,JPY\n2024-03-15,{time},EUR\n"

    assert spans(text) == [("03-15T00:00", "03-16T00:00")]


@pytest.mark.parametrize(
    ("symbol", "risk", "hours"),
    [
        ("EURUSD.pro", {}, ["01", "02"]),
        ("GBPCHF", {}, []),
        ("XAUUSD", {}, ["01"]),
        ("GER40", {}, ["01", "02", "03"]),
        ("GER40", {"blackout_currencies": "eur"}, ["02"]),
        ("GER40", {"blackout_impact": "medium"}, ["01", "03"]),
        ("GER40", {"blackout_impact": "high"}, ["01"]),
    ],
)
def test_which_events_count(spans, symbol, risk, hours):
    text = (
        "time,currency,impact\n2024-03-15 01:30,USD,High Impact Expected\n"
        "2024-03-15 02:30,EUR,Low\n2024-03-15 03:30,JPY,Medium\n"
    )

    assert [start[6:8] for start, _ in spans(text, symbol, **risk)] == hours


@pytest.mark.parametrize(
    ("text", "risk", "message"),
    [
        ("time,currency\n03/04/2024 10:00,USD\n", {}, "risk.blackout_date_order=dmy"),
        ("time,country\n2024-03-15 10:00,Canada\n", {}, "line 2: 'Canada' is not a currency"),
        ("time,currency\n2024-03-15 10:00,USD\nsoon,USD\n", {}, "line 3: 'soon' is not a date"),
        ("a,b\n2024-03-15 10:00,USD\n", {}, "no column of dates"),
        ("time,currency\n", {}, "no rows"),
        (CALENDARS["plain"], {"blackout_impact": "high"}, "no column named impact"),
    ],
)
def test_a_faulty_calendar_is_refused_with_its_remedy(spans, text, risk, message):
    with pytest.raises(InputError, match=message):
        spans(text, **risk)


@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(1, 20))),
    st.integers(0, 70),
    st.integers(1, 9),
)
def test_overlapping_blackouts_are_searched_as_if_one_by_one(listed, since, seconds):
    starts, ends = [a for a, _ in listed], [a + length for a, length in listed]
    blackouts = Blackouts(np.sort(starts), np.sort(ends), False, 0, 0)

    (touched,) = blackouts.touch(np.array([since]), np.array([since + seconds]))

    assert touched == any(a < since + seconds and since < a + length for a, length in listed)
