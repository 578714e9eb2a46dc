import json

import pytest

from metagate.core.errors import InputError
from metagate.core.timeframes import to_iso
from metagate.data import read_bars


def test_every_dialect_reads_as_expected(shared):
    folder = shared / "data" / "dialects"
    for name, expected in json.loads((folder / "expected.json").read_bytes()).items():
        if "refuse" in expected:
            with pytest.raises(InputError, match="ticks"):
                read_bars(folder / name)
            continue
        bars = read_bars(folder / name)
        assert expected == {
            "rows": len(bars),
            "first_time": to_iso(bars.time[0]),
            "last_time": to_iso(bars.time[-1]),
            "first_close": bars.close[0],
            "last_close": bars.close[-1],
        }, name
