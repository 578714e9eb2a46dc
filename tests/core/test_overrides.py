from datetime import datetime, time
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metagate.core.overrides import as_options, dotted, parse_overrides

WORDS = st.text("abcXYZ019 .:/-=#é", max_size=12)
SCALARS = st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.just(time(22)) | st.just(datetime(2020, 1, 2))


def passed_on(overrides):
    return parse_overrides(option.removeprefix("--set=") for option in as_options(overrides))


@given(VALUES)
def test_another_process_gets_the_same_value(value):
    assert passed_on({"rule.key": value}) == {"rule.key": value}


def test_a_table_of_features_and_a_windows_path_are_passed_on_whole():
    overrides = {"training.features": {"stretch": [5, 9]}, "state_dir": r"C:\trading\new"}
    assert passed_on(overrides) == overrides


def test_sections_and_pythons_own_types_become_plain_values_by_dotted_key():
    given = {"training": {"seed": np.int64(3), "extension": Path("a.py"), "until": None}}
    given["training.features"] = {"stretch": range(5, 7)}

    assert dotted(given) == {
        "training.seed": 3,
        "training.extension": "a.py",
        "training.features": {"stretch": [5, 6]},
    }
