import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_test_that_the_guarantees_name_exists():
    page = (ROOT / "docs" / "guarantees.md").read_text(encoding="utf-8")
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", page))
    assert named
    assert named - set(re.findall(r"^ *def (test_\w+)", sources, re.MULTILINE)) == set()
