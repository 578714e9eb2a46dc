"""Runs metagate's commands for tests."""

import json
import sys
from typing import NamedTuple

import pytest

from metagate.cli.main import main

METAGATE = [sys.executable, "-m", "metagate"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def run_in_process(arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["metagate", *map(str, arguments)])
    capsys.readouterr()
    with pytest.raises(SystemExit) as ended:
        main()
    return Ran(ended.value.code, *capsys.readouterr())
