from functools import partial

import pytest

from tests.daemon.rig import Rig


@pytest.fixture
def make_rig(tmp_path):
    return partial(Rig, tmp_path / "state")


@pytest.fixture
def rig(make_rig):
    """A running daemon with one market, flat."""
    return make_rig().start()
