"""The two tables behind reconciliation, held to what must always be true of them."""

from itertools import product

import pytest

from metagate.core.rule import BUY
from metagate.daemon.execution.reconciliation.decision_table import (
    PositionFacts,
    PositionStatus,
    position_status,
)
from metagate.daemon.execution.reconciliation.profit import has_foreign_deal
from metagate.daemon.state.records import OUR_ORDER, Deal

EVERY_CASE = [PositionFacts(*row) for row in product((False, True), repeat=7)]


def cases(status):
    found = [facts for facts in EVERY_CASE if position_status(facts) is status]
    assert found
    return found


def test_a_position_is_closed_only_when_both_the_list_and_its_deals_say_so():
    assert all(
        not facts.listed and facts.deals_match and (facts.round_trip or facts.wait_is_over)
        for facts in cases(PositionStatus.CLOSED)
    )


def test_a_position_with_foreign_volume_is_never_confirmed_or_booked_as_our_trade():
    ours = cases(PositionStatus.CONFIRMED) + cases(PositionStatus.CLOSED)
    assert not any(facts.foreign_volume for facts in ours)


def test_a_listed_position_is_never_lost():
    assert not any(facts.listed for facts in cases(PositionStatus.LOST))


def test_a_filled_order_cannot_be_put_in_flight_again(rig):
    (order,) = rig.next_bar(BUY).journal.latest_orders(9)

    with pytest.raises(ValueError, match="from filled to sent"):
        order.move_to("sent")


@pytest.mark.parametrize(
    ("fills", "is_foreign"),
    [
        ([(1, OUR_ORDER), (-1, "hand")], False),
        ([(1, OUR_ORDER), (-3, OUR_ORDER), (2, "hand")], False),  # a late entry reversed it
        ([(2, OUR_ORDER), (-1, "hand")], True),
        ([(1, OUR_ORDER), (1, "hand"), (-2, "hand")], True),
    ],
)
def test_only_closing_all_of_a_netted_position_by_hand_is_no_foreign_deal(fills, is_foreign):
    deals = [
        Deal(ticket, 1, ticket, 0, lots // abs(lots), abs(lots), 1.0, 0.0, 0.0, 0.0, cause)
        for ticket, (lots, cause) in enumerate(fills, 1)
    ]
    assert has_foreign_deal(deals) is is_foreign
