"""Bars and tables, from files as traders really have them.

sheet.py and layout.py turn a file into named columns; numbers.py and times.py read the cells;
bars.py and table.py say what the columns mean.
"""

from core.reading.bars import read_bars, read_with_notes
from core.reading.table import read_table

__all__ = ["read_bars", "read_table", "read_with_notes"]
