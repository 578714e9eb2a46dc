"""Kinds of file that vendors really write. Each is tried on a made-up file and on a real one."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metagate.core.errors import InputError
from metagate.core.settings import BarSettings
from metagate.core.timeframes import to_iso
from metagate.data import read_bars, read_table, read_with_notes

HEADER = "time,open,high,low,close"
POLISH = {"date": "Data", "open": "Otwarcie", "high": "Najwyzszy", "low": "Najnizszy"}
POLISH |= {"close": "Zamkniecie"}
PORTUGUESE = {"date": "Data", "open": "Abertura", "high": "Máxima", "low": "mínima"}
PORTUGUESE |= {"close": "Último"}


@pytest.fixture
def save(tmp_path):
    def write(*lines):
        (tmp_path / "bars.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "bars.csv"

    return write


@pytest.fixture
def field(shared):
    return lambda name: shared / "data" / "field" / f"{name}.csv"


def flat(*stamps):
    return [f"{stamp},1.5,1.7,1.4,1.6" for stamp in stamps]


def walk(price, tick, rows=40, ticks_a_bar=20):
    steps = np.random.default_rng(0).integers(-ticks_a_bar, ticks_a_bar, rows + 1).cumsum()
    path = price + tick * steps
    frame = pd.DataFrame({"open": path[:-1], "close": path[1:]})
    frame = frame.assign(high=frame.max(axis=1) + tick, low=frame.min(axis=1) - tick).round(8)
    return frame.set_axis(pd.date_range("2024-01-15", periods=rows, freq="h", name="time"))


@pytest.mark.parametrize(
    ("price", "tick", "spread", "digits"),
    [(5578, 0.5, 500, 3), (5578, 0.5, 50, 2), (4500, 0.25, 250, 3), (18000, 1, 100, 2)],
)
def test_spreads_that_count_dropped_zeros_ask_for_the_digits(save, price, tick, spread, digits):
    path = save(walk(price, tick).assign(spread=spread).to_csv())
    with pytest.raises(InputError, match=f"--set bars.digits={digits}"):
        read_bars(path)
    bars = read_bars(path, digits=digits)
    assert bars.spread[0] * bars.point == pytest.approx(tick)


@pytest.mark.parametrize(
    ("price", "tick", "spread"), [(1.1, 1e-5, 20), (2000, 0.01, 30), (60_000, 0.01, 2000)]
)
def test_a_round_fixed_spread_is_no_sign_of_dropped_zeros(price, tick, spread):
    assert read_bars(walk(price, tick, ticks_a_bar=3).assign(spread=spread)).point == tick


def test_the_mini_dollar_costs_half_a_real(field):
    with pytest.raises(InputError, match=r"bars\.digits=3"):
        read_bars(field("wdo_copy_rates"))
    bars = read_bars(field("wdo_copy_rates"), digits=3)
    assert (bars.spread[0] * bars.point, bars.clock) == (0.5, "server")


@pytest.mark.parametrize(
    ("form", "order"),
    [
        ("%y%m%d,%H%M%S", "ymd"),
        ("%d%m%y,%H%M", "dmy"),
        ("%m%d%y,%H:%M", "mdy"),
        ("%d%m%Y,%H%M%S", "dmy"),
        ("%y%m%d %H%M%S", "ymd"),
        ("%y%m%d%H%M", "ymd"),
        ("%y%m%d%H%M%S", "ymd"),
        ("%d/%m/%y %H:%M", "dmy"),
        ("%Y%m%d%H", None),
        ("%b %d %y %H:%M", None),
    ],
)
@pytest.mark.parametrize("year", [1965, 2005, 2023])
@pytest.mark.parametrize("zeros", ["", "0"])
def test_short_dates_are_read_right_or_the_order_is_asked_for(save, form, order, year, zeros):
    moments = pd.date_range(f"{year}-02-01 10:00", periods=30, freq="h")
    stamps = [stamp.removeprefix(zeros) for stamp in moments.strftime(form)]
    if len(stamps[0].split(",")[0]) in (5, 9, 11) and stamps[0][:5].isdecimal():
        stamps = moments.strftime(form)  # without its zero, this is a count of days or seconds
    path = save("date," * ("," in form) + HEADER, *flat(*stamps))
    try:
        bars = read_bars(path)
    except InputError as error:
        assert "bars.date_order" in str(error)  # noqa: PT017
        bars = read_bars(path, date_order=order)
    assert (bars.to_frame().index == moments).all()


@pytest.mark.parametrize("name", ["finam_yymmdd", "finam_yymmdd_daily"])
def test_finam_s_dates(field, name):
    with pytest.raises(InputError, match="date_order=ymd"):
        read_bars(field(name))
    assert to_iso(read_bars(field(name), date_order="ymd").time[0]).startswith("2023-02-01")


@pytest.mark.parametrize("written", ["%.6f", "%.9g", "%.8g", "%.12f", "%.17g"])
@pytest.mark.parametrize(
    ("price", "digits"), [(5029, 2), (33, 2), (16_500, 2), (38_000, 1), (151, 3), (1.1, 5)]
)
def test_prices_that_went_through_32_bits_keep_their_point(save, written, price, digits):
    noisy = walk(price, 10.0**-digits).astype(np.float32).astype(np.float64)
    assert read_bars(save(noisy.to_csv(float_format=written))).digits == digits


@given(st.integers(0, 8), st.integers(3, 8))
def test_a_fine_point_is_never_taken_for_noise(digits, figures):
    frame = walk(3 * 10.0 ** (figures - digits) / 4, 10.0**-digits)
    assert read_bars(frame).digits == digits


def test_yahoo_s_cac_40_has_two_digits(field):
    assert read_bars(field("yahoo_cac40")).digits == 2


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize(("name", "hour"), [("unix", 12), ("Unix Timestamp", 12), ("epoch", 15)])
def test_seconds_since_1970_beside_the_dates_show_utc(save, unit, name, hour):
    stamps = [f"{(1710504000 + 3600 * k) * unit},2024-03-15 {hour + k}:00" for k in range(3)]
    bars = read_bars(save(f"{name},date,open,high,low,close", *flat(*stamps)))
    assert (bars.clock, to_iso(bars.time[0])) == ("UTC", "2024-03-15T12:00:00")


@pytest.mark.parametrize("cell", ["1.7105E+12", '"1,710,504,000"'])
def test_a_unix_column_that_a_spreadsheet_has_spoilt_still_shows_utc(save, cell):
    rows = flat(f"{cell},2024-03-15 12:00", f"{cell},2024-03-15 13:00")
    assert read_bars(save("unix,date,open,high,low,close", *rows)).clock == "UTC"


def test_crypto_data_download_is_utc_and_its_seam_is_kept_once(field):
    assert read_bars(field("cryptodatadownload_unix")).clock == "UTC"
    bars, notes = read_with_notes(field("cryptodatadownload_seam"), None, BarSettings())
    assert (len(bars), notes) == (3, ["Repeated bars, left out: 1, first on line 3."])


def test_repeats_that_differ_by_rounding_are_kept_once_and_others_are_counted():
    frame = walk(11_783, 0.01, ticks_a_bar=2000)
    bars, notes = read_with_notes(pd.concat([frame, frame[-5:].round(1)]), None, BarSettings())
    assert bars.close.tolist() == frame.close.tolist()
    assert notes == ["Repeated bars, left out: 5, first on row 41."]
    with pytest.raises(InputError, match=r"other prices\. There are 4 more"):
        read_bars(pd.concat([frame, frame[-5:] + 9]))


@pytest.mark.parametrize("fault", ["-3,1,-4,1", "1,x,1,1", "1,1,2,1", "1,1,,1", "9,1.7,1.4,1.6"])
def test_only_the_bars_in_use_are_judged(save, fault):
    days = [f"2024-01-{day}" for day in range(15, 22)]
    path = save(HEADER, *flat(*days[:3]), f"{days[3]},{fault}", *flat(*days[4:]))

    def read(start=None, until=None):
        span = (day and datetime(2024, 1, day) for day in (start, until))
        return [to_iso(t)[:10] for t in read_with_notes(path, None, BarSettings(), *span).bars.time]

    assert read(until=18) == days[:3]
    assert read(start=20) == days[4:]
    for span in ({}, {"until": 19}, {"start": 18}):
        with pytest.raises(InputError, match="line 5"):
            read(**span)


def test_oil_before_its_fall_below_zero(field):
    until = datetime(2020, 4, 20)
    assert len(read_with_notes(field("oil_negative"), None, BarSettings(), None, until).bars) == 2


def test_a_bar_with_an_absurd_high_is_left_out_with_a_note():
    frame = walk(1.1, 1e-5)
    frame.loc[frame.index[7], "high"] *= 10
    bars, notes = read_with_notes(frame[::-1], None, BarSettings())
    assert (len(bars), bars.high.max() < 1.2) == (39, True)
    assert "first on row 33" in notes[0]


def test_a_setting_names_the_columns_and_the_message_shows_it(save):
    rows = ["15.01.2024;10:00;1,6;1,5;1,7;1,4;7", "15.01.2024;11:00;1,5;1,6;1,8;1,3;8"]
    path = save("Дата;Время;Закр;Откр;Макс;Мин;Объём", *rows)
    with pytest.raises(InputError, match=r"Закр.*--set bars\.columns\.date=NAME"):
        read_bars(path)
    roles = ("date", "time", "close", "open", "high", "low", "volume")
    names = dict(zip(roles, ["Дата", "Время", "закр", "Откр", "Макс", "Мин", "Объём"], strict=True))
    by_name = read_bars(path, columns=names)
    with pytest.raises(InputError, match="Did you mean 'Макс'"):
        read_bars(path, columns=names | {"high": "Макc"})  # noqa: RUF001
    by_number = read_bars(save(*rows), columns={role: k + 1 for k, role in enumerate(roles)})
    for bars in (by_name, by_number):
        assert bars.to_frame().iloc[1].tolist() == [1.6, 1.8, 1.3, 1.5, 8, 0]
        assert bars.timeframe == "H1"


def test_a_percentage_with_a_comma_shows_that_points_part_thousands(save):
    rows = [f'"{day}.07.2025","141.264","140.928","141.564","140.597","0,24%"' for day in (14, 15)]
    assert read_bars(save("Date,Price,Open,High,Low,Change", *rows)).close[0] == 141_264


@pytest.mark.parametrize(
    ("name", "columns", "last_close"),
    [
        ("moex_tradedate", {"date": "TRADEDATE"}, 145.2),
        ("stooq_polish", POLISH, 1814.78),
        ("investing_portuguese", PORTUGUESE, 141_264),
    ],
)
def test_real_headers_in_other_words(field, name, columns, last_close):
    assert read_bars(field(name), columns=columns).close[-1] == last_close


@pytest.mark.parametrize("word", ["NA", "None", "null", "N/A", "Nan"])
def test_a_word_like_na_is_a_category_among_words_and_a_gap_among_numbers(save, word):
    table = read_table(
        save("y,region,ok", f"1,{word},yes", f"{word},EU,{word}", "3,,no", "4,#N/A,no")
    )
    assert table.region[:2].tolist() == [word, "EU"]
    assert table.isna().sum().tolist() == [1, 2, 1]


def test_north_america(field):
    assert (read_table(field("region_na")).region == "NA").sum() == 4
