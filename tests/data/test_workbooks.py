"""A workbook gives what its CSV would."""

import zipfile

import pandas as pd
import pytest
import xlwt

from metagate.core.errors import InputError
from metagate.data import read_bars, read_table, workbook

HOURS = pd.date_range("2024-01-15 22:00", periods=4, freq="h", name="time")
FRAME = pd.DataFrame({"open": 81.121, "high": 82, "low": 80.5, "close": 81.25}, HOURS)
LAYOUTS = {
    "one column of times": FRAME.reset_index(),
    "dates and times apart": FRAME.reset_index(drop=True).assign(date=HOURS.date, time=HOURS.time),
    "as text": FRAME.reset_index().astype(str),
}


def assert_is_the_frame(bars):
    assert bars.to_frame()[FRAME.columns].to_dict() == FRAME.to_dict()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("ending", ["xlsx", "ods"])
def test_bars_below_a_title_and_beside_a_sheet_of_notes(tmp_path, ending, layout):
    path = tmp_path / f"BRENT_H1.{ending}"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["From a vendor"]}).to_excel(book, sheet_name="Notes", index=False)
        LAYOUTS[layout].to_excel(book, sheet_name="Bars", index=False, startrow=2, startcol=1)
    assert_is_the_frame(read_bars(path))


def test_the_old_excel_format(tmp_path):
    book, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    sheet, table = book.add_sheet("Bars"), FRAME.reset_index()
    for row, cells in enumerate([table.columns, *table.itertuples(index=False)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, *[dated] * (column == 0))
    book.save(tmp_path / "bars.xls")
    assert_is_the_frame(read_bars(tmp_path / "bars.xls"))


def test_several_sheets_need_a_choice(tmp_path):
    path = tmp_path / "bars.xlsx"
    with pd.ExcelWriter(path) as book:
        (2 * FRAME).to_excel(book, sheet_name="2023")
        FRAME.to_excel(book, sheet_name="2024")
    with pytest.raises(InputError, match=r"2023, 2024. Choose one with --set bars\.sheet=NAME"):
        read_bars(path)
    with pytest.raises(InputError, match="no sheet '2042'"):
        read_table(path, sheet="2042")
    assert_is_the_frame(read_bars(path, sheet=2024))
    assert read_table(path, sheet="2023").high.tolist() == [164] * 4


def test_a_fault_names_the_row_that_the_spreadsheet_shows(tmp_path):
    FRAME.assign(low=[80, 80, 0, 80]).to_excel(tmp_path / "bars.xlsx", startrow=3)
    with pytest.raises(InputError, match="line 7: the low price is 0"):
        read_bars(tmp_path / "bars.xlsx")


def test_an_archive_and_a_workbook_past_the_limit_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "bars.zip", "w") as archive:
        archive.writestr("bars.csv", FRAME.to_csv())
    with pytest.raises(InputError, match="Unpack the archive"):
        read_bars(tmp_path / "bars.zip")
    FRAME.to_excel(tmp_path / "bars.xlsx")
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read_bars(tmp_path / "bars.xlsx")
