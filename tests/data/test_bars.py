"""A file means the same however it was saved, or else the message says why not."""

import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metagate.core.bars import COLUMNS
from metagate.core.errors import InputError
from metagate.core.settings import BarSettings
from metagate.core.timeframes import to_iso
from metagate.data import read_bars, read_with_notes, sheet
from metagate.data.file_names import from_file_name

HEADER = "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>"
ROWS = [
    "2024.01.15\t11:00:00\t2050.10\t2052.25\t2049.00\t2051.37\t1200\t0\t12",
    "2024.01.15\t12:00:00\t2051.37\t2055.00\t2051.00\t2054.50\t900\t0\t15",
    "2024.01.15\t13:00:00\t2054.50\t2054.75\t2047.11\t2048.02\t1100\t0\t11",
    "2024.01.15\t14:00:00\t2048.02\t2049.00\t2046.00\t2046.40\t700\t0\t12",
]
EXPORT = "\n".join([HEADER, *ROWS]) + "\n"


@pytest.fixture
def save(tmp_path):
    def write(content, name="XAUUSD_H1.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def assert_is_the_export(bars):
    assert [to_iso(time)[5:16] for time in bars.time] == [f"01-15T{h}:00" for h in range(11, 15)]
    assert bars.open.tolist() == [2050.10, 2051.37, 2054.50, 2048.02]
    assert bars.high.tolist() == [2052.25, 2055.00, 2054.75, 2049.00]
    assert bars.low.tolist() == [2049.00, 2051.00, 2047.11, 2046.00]
    assert bars.close.tolist() == [2051.37, 2054.50, 2048.02, 2046.40]
    assert bars.volume.tolist() == [1200, 900, 1100, 700]
    assert bars.spread.tolist() == [12, 15, 11, 12]
    assert (bars.symbol, bars.timeframe, bars.digits, bars.clock) == ("XAUUSD", "H1", 2, "server")
    assert all(getattr(bars, name).flags.carray for name in COLUMNS)


def stamped(*stamps, header="time,open,high,low,close"):
    return "\n".join([header, *(f"{stamp},1.5,1.7,1.4,1.6" for stamp in stamps)])


def times(bars):
    return [to_iso(time) for time in bars.time]


EUROPEAN = EXPORT.replace("2024.01.15", "15/01/2024").replace(".", ",").replace("\t", ";")
SAVED_AS = {
    "as exported": EXPORT,
    "UTF-16": EXPORT.replace("\n", "\r\n").encode("utf-16"),
    "BOM, no last line end": EXPORT.strip().encode("utf-8-sig"),
    "no header": "\n".join(ROWS),
    "old Mac line ends": EXPORT.replace("\n", "\r"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace(";20", ";2.0").replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace(";20", ";2\u00a00"),
    "thousands commas": EXPORT.replace("\t20", "\t2,0"),
    "quoted and padded": "\n".join(
        '"' + row.replace("\t", '", "') + '"' for row in EXPORT.splitlines()
    ),
    "title": "sep=\t\nGold, hourly\t\t\t\t\t\t\t\t\n\n# 2024-02-01\n" + EXPORT,
    "units": "\n".join([HEADER, "\t\tUSD\tUSD\tUSD\tUSD\t-\t-\t-", *ROWS]),
    "empty rows": "\n".join([HEADER, ROWS[0], "", "  ", *ROWS[1:], "\t" * 8, ""]),
    "total": EXPORT + "Total\t\t1\t1\t1\t1\t3900\t0\t50\n",
    "footer": EXPORT + "Downloaded from a vendor\n\n",
    "trailing separator": "\n".join([HEADER, *(row + "\t" for row in ROWS)]),
    "newest first": "\n".join([HEADER, *ROWS[::-1]]),
    "two exports joined": "\n".join([HEADER, *ROWS[:3], HEADER, *ROWS[1:]]),
    "columns reversed": "\n".join("\t".join(r.split("\t")[::-1]) for r in EXPORT.splitlines()),
    "month names": EXPORT.replace("2024.01.15", "15-Jan-2024"),
    "serial dates": EXPORT.replace("2024.01.15", "45306"),
    "packed": EXPORT.replace("2024.01.15", "20240115").replace(":", ""),
    "twelve hours": EXPORT.replace("11:00:00", "11:00 AM")
    .replace("12:00:00", "12:00 PM")
    .replace("13:00:00", "1:00 PM")
    .replace("14:00:00", "2:00 PM"),
    "a holiday": EXPORT + "2024.01.15\t15:00:00" + "\tnull" * 7,
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_same_bars_however_they_were_saved(save, way):
    assert_is_the_export(read_bars(save(SAVED_AS[way])))


def test_a_frame_and_parquet_give_the_same_bars(save, tmp_path):
    frame = read_bars(save(EXPORT)).to_frame()
    frame.to_parquet(tmp_path / "XAUUSD_H1.parquet")
    for source in (
        frame,
        frame.to_period("h").astype("category"),
        frame.set_index(frame.index.normalize().rename("date")).assign(
            time=frame.index - frame.index.normalize()
        ),
        frame.reset_index().astype({"close": "float32"}),
        frame.astype(str).rename(columns=str.title).rename_axis(None),
        pd.concat({"GC=F": frame}, axis=1).swaplevel(axis=1),
        pd.read_csv(save(EXPORT), sep="\t"),
        tmp_path / "XAUUSD_H1.parquet",
    ):
        assert_is_the_export(read_bars(source, symbol="XAUUSD"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of data"),
        (HEADER, "no rows of data"),
        (EXPORT.replace("2055.00", "2050.00"), "line 3: the high 2050.0 is below the low"),
        (EXPORT.replace("2046.00", "0"), "line 5: the low price is 0"),
        (EXPORT.replace("2046.00", "-1"), "line 5: the low price is -1"),
        (EXPORT.replace("2046.00", ""), "line 5: the low price is missing"),
        (EXPORT.replace("2046.00", "inf"), "line 5: 'inf' is not a valid low"),
        (EXPORT.replace("2046.40", "20464.0"), "line 5: the open .* lies outside"),
        (EXPORT.replace("\t15\n", "\t-15\n"), "line 3: '-15' is not a valid spread"),
        ("Title\n\n" + EXPORT.replace("\t11\n", "\t11\n \n\n").replace("2046.00", "x"), "line 9"),
        (EXPORT.replace("13:00", "12:00"), "line 4: .* duplicate of the time on line 3"),
        (EXPORT.replace("13:00", "25:00"), "line 4: '25:00:00' is not a time of day"),
        (EXPORT.replace("01.15\t13", "02.30\t13"), "line 4: '2024.02.30' is not a date"),
        (EXPORT + "2024.01.15\t15:00:00\t20", "line 6: .* has 3 cells"),
        (EXPORT.replace("<LOW>", "<OTHER>"), "no low column"),
        ("<DATE>\t<TIME>\t<BID>\t<ASK>\n2024.01.15\t11:00:00.120\t1.1\t1.2", "ticks"),
        (stamped("2024-01-15 10:00:00", "2024-01-15 10:00:05"), "5 seconds apart"),
        (stamped("2024-01-15 10:00Z", "2024-01-15 11:00"), "line 3: .* offset"),
        (stamped("13/01/2024", "01/14/2024"), "line 3: '01/14/2024' is not a date like"),
        (EXPORT.encode("utf-16-le"), "not UTF-8"),
        (b"PK\x03\x04\xff", "save the sheet as CSV"),
        (b"PAR1\x00\x01", "damaged Parquet"),
    ],
)
def test_a_fault_is_named_with_its_line(save, content, message):
    with pytest.raises(InputError, match=message):
        read_bars(save(content))


def test_a_file_past_the_limit_is_refused_unread(save, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_BYTES", len(EXPORT) - 1)
    with pytest.raises(InputError, match="over the limit"):
        read_bars(save(EXPORT))


def test_a_spreadsheets_day_numbers_may_begin_at_midnight_under_the_name_time(save):
    rows = "".join(f"{42005 + hour / 24:.10g},1.1,1.2,1.0,1.1\n" for hour in range(3))
    bars = read_bars(save(f"time,open,high,low,close\n{rows}"))

    assert bars.time.tolist() == [1420070400, 1420074000, 1420077600]


def test_day_and_month_are_never_guessed(save):
    path = save(stamped("01/02/2024 10:00", "01/02/2024 11:00"))
    with pytest.raises(InputError, match=r"01 February 2024 or 02 January 2024.*bars.date_order"):
        read_bars(path)
    assert times(read_bars(path, date_order="dmy"))[0] == "2024-02-01T10:00:00"
    assert times(read_bars(path, date_order="mdy"))[0] == "2024-01-02T10:00:00"


def test_a_comma_before_three_digits_is_never_guessed(save):
    path = save(
        "date;open;high;low;close\n" + "\n".join(f"2024-01-1{d}" + ";81,121" * 4 for d in "56")
    )
    with pytest.raises(InputError, match=r"81\.121 or 81121.*bars.decimal"):
        read_bars(path)
    assert read_bars(path, decimal="comma").close[0] == 81.121
    assert read_bars(path, decimal="point").close[0] == 81121


@pytest.mark.parametrize(
    "content",
    [
        stamped("2024-03-15T12:00:00Z", "2024-03-15T13:00:00Z"),
        stamped("2024-03-15 08:30:00-0330", "2024-03-15 18:30:00+05:30"),
        stamped(1710504000, 1710507600),
        stamped(1710504000000, 1710507600000),
        stamped("15.03.2024 12:00", "15.03.2024 13:00", header="Time (UTC),Open,High,Low,Close"),
    ],
)
def test_utc_stays_utc_until_the_user_gives_the_zone(save, content):
    kept, converted = read_bars(save(content)), read_bars(save(content), zone="UTC")
    assert (kept.clock, times(kept)[0]) == ("UTC", "2024-03-15T12:00:00")
    assert read_bars(kept.to_frame()).clock == "UTC"
    # New York is on summer time by then, and Athens is not.
    assert (converted.clock, times(converted)[0]) == ("server", "2024-03-15T15:00:00")
    assert times(read_bars(save(content), server_zone="Europe/Athens"))[0] == "2024-03-15T14:00:00"


def test_plain_times_convert_from_the_given_zone(save):
    path = save(stamped("2024-07-15 12:00", "2024-07-15 13:00"))
    assert times(read_bars(path, zone="UTC-5", server_zone="UTC+2"))[0] == "2024-07-15T19:00:00"


def test_histdata_is_known_by_its_name_not_to_be_server_time(save):
    path = save(stamped("20240715 120000", "20240715 120100"), "DAT_ASCII_EURUSD_M1_202407.csv")
    assert read_bars(path).clock == "UTC-5"
    assert times(read_bars(path, server_zone="UTC+2"))[0] == "2024-07-15T19:00:00"


def test_the_terminals_own_epoch_seconds_are_server_time(save):
    rows = [f"{time},1.5,1.7,1.4,1.6,10" for time in (1710504000, 1710507600)]
    assert read_bars(save("\n".join(["time,open,high,low,close,tick_volume", *rows]))).clock == (
        "server"
    )


@pytest.mark.parametrize(
    ("prices", "digits"),
    [
        ([1.0897000000000001, 1.08971], 5),
        ([33.15999984741211, 26.950000762939453], 2),
        ([28000.0, 28001.0], 0),
        ([1 / 3, 2 / 3], 9),
        ([50_000 / 3, 50_000 / 7], 4),
        ([0.00001234, 0.00001235], 8),
    ],
)
def test_digits_follow_the_decimals_and_prices_stay_as_written(save, prices, digits):
    rows = [f"2024-01-1{day}" + f",{price!r}" * 4 for day, price in enumerate(prices)]
    bars = read_bars(save("\n".join(rows)))
    assert (bars.digits, bars.close.tolist()) == (digits, prices)


def test_an_exports_padding_gives_the_point_that_its_spreads_count(save):
    rows = [f"2024.01.15\t1{hour}:00:00" + "\t15000.50" * 4 + "\t1\t0\t150" for hour in "12"]
    bars = read_bars(save("\n".join([HEADER, *rows])))
    assert bars.spread[0] * bars.point == 1.5


@pytest.mark.parametrize(
    ("step", "timeframe"),
    [("min", "M1"), ("4h", "H4"), ("B", "D1"), ("W", "W1"), ("MS", "MN1")],
)
def test_the_bars_give_the_timeframe_whatever_the_name_says(save, step, timeframe):
    path = save(stamped(*pd.date_range("2024-01-01", periods=30, freq=step)))
    bars, notes = read_with_notes(path, None, BarSettings())
    assert bars.timeframe == timeframe
    assert notes == [f"The file's name says H1, but its bars are {timeframe}."]


def test_a_stray_close_widens_its_bar_and_is_noted(save):
    bars, notes = read_with_notes(save(EXPORT.replace("2046.40", "2045.90")), None, BarSettings())
    assert (bars.low[-1], bars.close[-1]) == (2045.9, 2045.9)
    assert notes == ["Bars widened to take in their open or close: 1, first on line 5."]


def test_a_file_of_several_symbols_needs_a_choice(save):
    rows = [f"{name},2024-01-1{day}" + f",{len(name)}" * 4 for name in ("A", "BB") for day in "56"]
    path = save("\n".join(["symbol,date,open,high,low,close", *rows]))
    with pytest.raises(InputError, match="A, BB"):
        read_bars(path)
    assert read_bars(path, symbol="BB").close.tolist() == [2, 2]


@pytest.mark.parametrize(
    ("stem", "symbol"),
    [
        ("EURUSD_H1_202001020000_202312292300", "EURUSD"),
        ("Volatility 75 Index_M5_202001020000_202312292300", "Volatility 75 Index"),
        ("XAUUSDM15", "XAUUSD"),
        ("SPX500pM5", "SPX500p"),
        ("EURUSDDaily", "EURUSD"),
        ("EURUSD60", "EURUSD"),
        ("EURUSDm_H1", "EURUSDm"),
        ("XAUUSD.a_H4 (1)", "XAUUSD.a"),
        ("GBPUSD_H1_changed", "GBPUSD"),
        ("GBPUSD_OLD_H1", "GBPUSD"),
        ("gbpusd_h1", "GBPUSD"),
        ("EUR_USD_H1", "EURUSD"),
        ("DAT_ASCII_EURUSD_M1_201705", "EURUSD"),
        ("old_US30_H1", "US30"),
        ("BRENT_H1", "BRENT"),
        ("AAPL", "AAPL"),
        *((stem, "") for stem in ("bars", "train", "reversion_1", "noise_H1", "DATA", "H1", "M15")),
    ],
)
def test_the_symbol_in_a_files_name(stem, symbol):
    assert from_file_name(stem).symbol == symbol


def test_a_terminal_export_is_read_without_pandas(save):
    code = "import sys, metagate; metagate.read_bars(sys.argv[1]); print('pandas' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code, save(EXPORT)], capture_output=True, text=True)
    assert ran.stdout.strip() == "False"


@settings(max_examples=60)
@given(
    start=st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)),
    points=st.lists(st.integers(10**5, 125_000), min_size=15, max_size=15),
    scale=st.sampled_from([1, 7, 499]),
    digits=st.integers(0, 6),
    form=st.sampled_from(["%Y.%m.%d %H:%M", "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d %b %Y", "%Y%m%d"]),
    marks=st.sampled_from([",.", ";,", "\t.", "\t,"]),
    header=st.booleans(),
)
def test_what_is_written_is_read_back(
    tmp_path_factory, start, points, scale, digits, form, marks, header
):
    days = [datetime.combine(start, datetime.min.time()) + timedelta(day) for day in range(15)]
    prices = [f"{scale * point / 10**digits:.{digits}f}" for point in points]
    rows = [["Date", "Open", "High", "Low", "Close"]] * header + [
        [day.strftime(form), *[price.replace(".", marks[1])] * 4]
        for day, price in zip(days, prices, strict=True)
    ]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text("\n".join(map(marks[0].join, rows)), encoding="utf-8")
    bars = read_bars(path, decimal="comma" if digits == 3 and marks[1] == "," else None)
    assert times(bars) == [day.isoformat() for day in days]
    assert bars.close.tolist() == [float(price) for price in prices]


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, len(EXPORT)), st.integers(0, 30), st.text('09.,;:-"e\t\n\ré#')),
        max_size=3,
    )
)
def test_a_damaged_file_gives_sound_bars_or_a_message(tmp_path_factory, edits):
    content = EXPORT
    for at, cut, text in edits:
        content = content[:at] + text + content[at + cut :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content.encode())
    try:
        bars = read_bars(path)
    except InputError:
        return
    assert (np.diff(bars.time) > 0).all()
    assert ((bars.low > 0) & (bars.low <= bars.close) & (bars.close <= bars.high)).all()
