from types import SimpleNamespace

import pytest

from metagate.daemon.monitor import lifecycle, status
from tests.daemon.monitor.servers import receiving


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture
def make_rig(make_rig, monkeypatch):
    """The status is read by the rig's clock, or its worker would seem years behind."""

    def make(*arguments, **options):
        rig = make_rig(*arguments, **options)
        for module in (status, lifecycle):
            monkeypatch.setattr(module, "time", SimpleNamespace(time=rig.clock.time))
        return rig

    return make
