import pytest

from metagate.core.instrument import Instrument

INDEX = Instrument("US500", 2, 0.01, 0.25, 1.0, "USD", "USD", "USD", 0.1, 50.0, 0.1)


@pytest.mark.parametrize(
    ("points", "direction", "price"),
    [(500_010, 1, 5000.25), (500_010, -1, 5000.0), (500_025, 1, 5000.25), (500_025, -1, 5000.25)],
)
def test_a_price_is_rounded_to_the_tick_in_the_direction_asked(points, direction, price):
    assert INDEX.round_price(points, direction) == price


@pytest.mark.parametrize(("lots", "rounded"), [(0.3, 0.3), (0.39, 0.3), (0.09, 0.0)])
def test_a_volume_is_never_rounded_up(lots, rounded):
    assert INDEX.round_volume(lots) == rounded


def test_a_volume_must_lie_within_the_bounds_and_on_a_step():
    allowed = [lots for lots in (0.05, 0.1, 0.15, 0.3, 50.0, 50.1) if INDEX.allows_volume(lots)]
    assert allowed == [0.1, 0.3, 50.0]
