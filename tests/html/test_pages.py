import pytest
from hypothesis import given
from hypothesis import strategies as st

from metagate.html.axes import number, number_axis, time_axis


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234567.8, "1,234,568"), (0.000123456, "0.0001235"), (-0.0, "0"), (10.0, "10"), (None, "-")],
)
def test_numbers_keep_their_whole_digits(value, text):
    assert number(value) == text


@given(st.lists(st.floats(-1e60, 1e60), max_size=3))
def test_any_numbers_get_ticks_that_differ_and_lie_on_the_axis(values):
    axis = number_axis(values)
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 6
    assert all(-0.1 <= axis.at(value) <= 100.1 for value in [*values, *dict(axis.ticks)])


@given(st.integers(0, 4 * 10**9), st.integers(0, 31))
def test_any_span_of_time_gets_a_few_ticks(start, doublings):
    axis = time_axis([start, start + 60 * (2**doublings // 100)])
    assert 1 <= len(axis.ticks) <= 6
    assert all(0 <= axis.at(tick) <= 100 for tick, _ in axis.ticks)
