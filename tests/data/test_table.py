import pytest

from metagate.core.errors import InputError
from metagate.data import read_table

CLEAN = "y,a,town\n-1200.5,1,Oslo\n3.25,0,Bergen\n7,1,none\n8,0,Oslo\n9,1,Oslo\n10,0,Oslo\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, used=None):
        (tmp_path / "table.csv").write_text(content, encoding="utf-8")
        return read_table(tmp_path / "table.csv", used)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        "Survey of 2024,,\n,,\n" + CLEAN + "Total,3,\n,,\n",
        CLEAN.replace(",", ", "),
        CLEAN.replace("-1200.5", '"($1,200.5)"'),
        CLEAN.replace("-1200.5", "1200.5-"),
        CLEAN.replace("-", "\u2212"),
        CLEAN.replace("9,1,Oslo", "9,1,OSLO."),
    ],
)
def test_the_same_table_however_it_was_saved(read, content):
    assert read(content).to_dict("list") == {
        "y": [-1200.5, 3.25, 7, 8, 9, 10],
        "a": [1, 0, 1, 0, 1, 0],
        "town": ["Oslo", "Bergen", "none", "Oslo", "Oslo", "Oslo"],
    }


@pytest.mark.parametrize("cell", ["", "n/a", "NaN", "#DIV/0!"])
def test_a_missing_number_stays_in_its_row(read, cell):
    assert read(CLEAN.replace("-1200.5", cell))["y"].isna().tolist() == [True] + [False] * 5


def test_a_first_row_with_no_number_is_not_taken_for_units(read):
    assert len(read("y,a\nNA,yes\n2,no\n3,yes\n")) == 3
    assert len(read("y,a\nkg,\n2,no\n3,yes\n")) == 2


def test_a_word_among_numbers_is_refused_only_in_a_used_column(read):
    dirty = CLEAN.replace("3.25", "about 3")
    with pytest.raises(InputError, match="line 3: 'about 3' in column 'y'"):
        read(dirty)
    assert read(dirty, used=["a"])["a"].sum() == 3


def test_truth_values_in_any_case(read):
    assert read("y,a\n1,TRUE\n2,false\n")["a"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [("1,2\n3,4\n", "no header"), ("y,y,a\n1,2,3\n", "two columns"), ("y,a\n", "no rows")],
)
def test_a_table_that_cannot_be_named_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
