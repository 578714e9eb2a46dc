"""The simulator against what was recorded from the real package."""

import datetime
import json

import numpy as np
import pytest

from metagate.simulator.clock import SimulatedClock
from metagate.simulator.constants import CONSTANTS
from metagate.simulator.terminal import SimulatedTerminal


@pytest.fixture
def contract(shared):
    return json.loads((shared / "mt5" / "contract.json").read_text(encoding="utf-8"))


def without_a_terminal():
    mt5 = SimulatedTerminal(SimulatedClock(1e9), [])
    mt5.faults.initialize_errors.append(-10003)
    return mt5


def test_names_numbers_and_fields_are_the_packages(contract):
    mt5 = without_a_terminal()
    assert mt5.__version__ == contract["version"]
    assert {name: getattr(mt5, name) for name in CONSTANTS} == contract["constants"]
    assert all(callable(getattr(mt5, name)) for name in contract["functions"])
    for name, fields in contract["structs"].items():
        record = getattr(mt5, name)(range(len(fields)))
        assert list(record._asdict()) == fields
        assert [getattr(record, field) for field in fields] == list(record)


def test_every_recorded_call_has_the_same_result_and_error(contract):
    def replayed(call):
        mt5 = without_a_terminal()
        try:
            result = repr(eval(call, {"mt5": mt5, "np": np, "datetime": datetime}))
        except Exception as error:
            result = type(error).__name__
        return {"call": call, "result": result, "last_error": list(mt5.last_error())}

    assert [replayed(case["call"]) for case in contract["calls"]] == contract["calls"]
