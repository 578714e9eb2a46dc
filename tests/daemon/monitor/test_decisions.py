import pytest

from metagate.core.rule import BUY, FLAT, SELL, Reason
from metagate.daemon.monitor.decisions import describe_decision
from metagate.daemon.state.records import Decision

FILLS = (Reason.STOP, Reason.TAKE_PROFIT, Reason.END)  # these end trades, but no decision has them
LEVELS = {"enter_level": 0.55, "stay_level": 0.2, "turn_level": 0.4}


def described(p_buy, p_gate, held, target, reason, **fields):
    given = ("m", 0, 0, 0, "b", p_buy, p_gate, held, target, reason, 0.0, False)
    return describe_decision(Decision(*given, **LEVELS | fields))


@pytest.mark.parametrize(
    ("decision", "needed", "words"),
    [
        ((0.7, 0.338, FLAT, FLAT, "gate_shut"), 0.55, "0.338 is below the 0.550 needed to enter"),
        ((0.7, 0.54996, FLAT, FLAT, "gate_shut"), 0.55, "0.54996 is below the 0.55000"),
        ((0.3, 0.6, FLAT, SELL, "signal"), 0.55, "Sell: the gate's score of 0.600 reached"),
        ((0.7, 0.6, FLAT, FLAT, "side_barred"), 0.55, "the last buy was closed by a stop"),
        ((0.7, 0.247, BUY, BUY, "hold"), 0.2, "0.247 reached the 0.200 needed to stay in"),
        ((0.3, 0.247, BUY, BUY, "hold"), 0.4, "favours a sell, but the gate's score of 0.247 is"),
        ((0.3, 0.1, BUY, FLAT, "gate_shut"), 0.2, "Close the buy: the gate's score of 0.100 is"),
        ((0.7, 0.9, SELL, BUY, "opposite"), 0.4, "Close the sell and buy:"),
        ((None, None, BUY, BUY, "invalid_signal"), 0.2, "no number"),
    ],
)
def test_a_decision_names_the_level_that_applied_to_it(decision, needed, words):
    told = described(*decision)
    assert told["needed"] == needed
    assert words in told["explanation"]


def test_a_row_of_an_older_journal_claims_no_level_and_an_abstaining_bundle_says_so():
    shut = (0.7, 0.338, FLAT, FLAT, "gate_shut")

    assert "below the level needed" in described(*shut, enter_level=None)["explanation"]
    assert "abstains" in described(*shut, enter_level=1.0)["explanation"]


@pytest.mark.parametrize(
    "reason", [reason for reason in Reason if reason not in FILLS and reason < Reason.STOP_OUT]
)
def test_every_reason_of_the_rule_has_a_sentence_of_its_own(reason):
    told = [described(0.3, 0.6, held, FLAT, reason.name.lower()) for held in (FLAT, BUY)]
    assert not all(each["explanation"].startswith("The rule wants") for each in told)
