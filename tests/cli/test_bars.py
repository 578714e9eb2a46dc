import pandas as pd
import pytest


@pytest.fixture
def frame():
    """Ten weeks of hours, with weekends and a daily break."""
    hours = pd.date_range("2024-01-01", periods=70 * 24, freq="h", name="time")
    hours = hours[(hours.day_of_week < 5) & (hours.hour > 0)]
    close = 2000 + (pd.Series(range(len(hours)), hours) % 7) / 100
    prices = {"open": close, "high": close + 1, "low": close - 1, "close": close}
    return pd.DataFrame(prices | {"volume": 10, "spread": 12})


def test_weekends_and_daily_breaks_are_no_gaps(cli, frame):
    frame.to_csv("XAUUSD_H1.csv")
    shown = cli("bars", "XAUUSD_H1.csv", "--json").json
    assert (shown["rows"], shown["timeframe"], shown["symbol"]) == (1150, "H1", "XAUUSD")
    assert (shown["first_time"], shown["first_close"]) == ("2024-01-01T01:00:00", 2000)
    assert (shown["gaps"], shown["oddities"]) == (0, [])


def test_a_hole_a_placeholder_and_a_bad_price_are_reported(cli, frame):
    frame.loc["2024-02-05":"2024-02-09", "spread"] = 50
    frame.loc["2024-03-01 10:00", ["high", "close"]] = 2500
    frame.drop(frame.loc["2024-01-10 05:00":"2024-01-10 09:00"].index).to_csv("bars.csv")
    shown = cli("bars", "bars.csv").out
    assert "5 h from 2024-01-10T04:00:00 to 2024-01-10T10:00:00" in shown
    assert "115 bars from 2024-02-05T01:00:00 to 2024-02-09T23:00:00 are at a spread of" in shown
    assert "2 bars from 2024-03-01T10:00:00" in shown


def test_reader_choices_arrive_by_set(cli, frame):
    frame[:20].to_csv("bars.csv", date_format="%d/02/%Y %H:%M")
    assert cli("bars", "bars.csv").status == 2
    shown = cli("bars", "bars.csv", "--set", "bars.date_order=dmy", "--json").json
    assert shown["first_time"] == "2024-02-01T01:00:00"


def test_a_missing_file_is_the_users_mistake(cli):
    ran = cli("bars", "nowhere.csv")
    assert (ran.status, ran.out) == (2, "")
    assert "nowhere.csv" in ran.err
