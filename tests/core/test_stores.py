from datetime import datetime

import numpy as np
import pytest

from metagate.core.archive import extend_archive, read_archive
from metagate.core.bundle import Bundle
from metagate.core.errors import InputError
from metagate.core.registry import MAIN, MANIFEST, META, BundleError, ModelRegistry
from metagate.core.settings import CostSettings
from metagate.simulator.markets import generate
from tests.bundles import write_bundle

DAY = datetime(2024, 1, 1)


@pytest.fixture
def store(tmp_path):
    return ModelRegistry(tmp_path / "EURUSD_H1")


@pytest.mark.parametrize("name", [MAIN, META, MANIFEST])
@pytest.mark.parametrize("damage", ["cut", "changed", "deleted"])
def test_a_damaged_bundle_is_refused_by_name(store, name, damage):
    bundle = write_bundle(store, DAY)
    path = store.folder / bundle / name
    content = path.read_bytes()
    path.unlink()
    if damage != "deleted":
        path.write_bytes(content[:9] if damage == "cut" else content.replace(b"e", b"f", 1))

    with pytest.raises(BundleError, match=f"{name}.*rollback"):
        Bundle.load(store, bundle)


def test_rollback_walks_back_through_what_was_current_and_pins(store):
    first, second, _ = (write_bundle(store, DAY) for _ in range(3))

    store.roll_back(store.previous())
    assert store.index().current == second
    store.roll_back(store.previous())
    write_bundle(store, DAY)

    assert store.index().current == first
    with pytest.raises(InputError, match="No earlier bundle"):
        store.previous()


def test_pruning_spares_the_pinned_bundle_and_remembers_every_verdict(store):
    pinned = write_bundle(store, DAY)
    store.pin(pinned)
    later = [write_bundle(store, DAY, outcome="losing") for _ in range(4)]

    store.prune(2, None)

    assert store.ids() == [pinned, *later[-2:]]
    assert len(store.index().trainings) == 5


def test_the_archive_keeps_old_bars_and_takes_revisions(tmp_path):
    bars, path = generate(100), tmp_path / "bars.npz"
    extend_archive(path, bars[:60], CostSettings())
    bars.close[50] = bars.open[50]

    extend_archive(path, bars[40:], CostSettings())

    stored = read_archive(path).bars
    assert np.array_equal(stored.time, bars.time)
    assert np.array_equal(stored.close, bars.close)


def test_the_archive_is_never_overwritten_when_damaged_or_anothers(tmp_path):
    path = tmp_path / "bars.npz"
    extend_archive(path, generate(9), CostSettings())
    with pytest.raises(InputError, match="holds EURUSD"):
        extend_archive(path, generate(9, symbol="GOLD"), CostSettings())

    path.write_bytes(damaged := path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        extend_archive(path, generate(9), CostSettings())
    assert path.read_bytes() == damaged
