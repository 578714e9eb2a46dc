"""Bars and tables, from files as traders really have them.

sheet.py, layout.py and workbook.py turn a file into named columns. numbers.py and times.py read
the cells. bars.py and table.py say what the columns mean, and checks.py refuses unsound bars.
"""

from metagate.data.bars import read_bars, read_with_notes
from metagate.data.table import read_table

__all__ = ["read_bars", "read_table", "read_with_notes"]
