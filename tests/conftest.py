import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, benchmarks and terminal facts."""
    if not (folder := os.environ.get("METAGATE_SHARED")):
        pytest.skip("set METAGATE_SHARED to the folder of outside data")
    return Path(folder).absolute()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, from an empty folder."""
    from tests.commands import run_in_process

    monkeypatch.chdir(tmp_path)
    return lambda *arguments: run_in_process(arguments, monkeypatch, capsys)


@pytest.fixture(scope="module")
def browser():
    from tests.browser import chromium

    with chromium() as launched:
        yield launched
