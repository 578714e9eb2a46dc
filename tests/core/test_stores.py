import json
from datetime import datetime

import numpy as np
import pytest

from metagate.core.archive import extend_archive, read_archive
from metagate.core.bundle import Bundle
from metagate.core.errors import InputError
from metagate.core.registry import MAIN, MANIFEST, META, BundleError, ModelRegistry
from metagate.core.settings import CostSettings
from metagate.simulator.markets import generate
from tests.bundles import ALWAYS, manifest, write_bundle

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


def test_pruning_leaves_a_folder_of_the_users_alone(store):
    (store.folder / "a copy").mkdir(parents=True)
    for _ in range(4):
        write_bundle(store, DAY)

    store.prune(2, None)

    assert len(store.ids()) == 3
    assert "a copy" in store.ids()


def test_a_promoted_experiment_is_the_newest_verdict_only_until_a_retraining(store):
    experiment = manifest(datetime(2025, 1, 1), outcome="proven")
    store.add(experiment, {MAIN: ALWAYS, META: ALWAYS}, experiment=True)
    assert store.index().newest is None
    store.pin(experiment.id)
    assert store.index().newest.outcome == "proven"

    write_bundle(store, DAY, outcome="losing")

    assert (store.index().current, store.index().newest.outcome) == (experiment.id, "losing")


@pytest.mark.parametrize(
    ("current", "later", "its_variant", "newest"),
    [
        ("losing", "proven", "other", "losing"),  # an experiment had opened the gate
        ("losing", "proven", "same", "proven"),  # a retraining behind a pinned bundle
        ("proven", "losing", "other", "losing"),  # it could be either, so the gate stays shut
    ],
)
def test_an_index_of_format_1_is_upgraded_whole(store, current, later, its_variant, newest):
    trainings = [
        {"id": "a", "last_bar": "2024-01-01T00:00:00", "outcome": current, "variant": "same"},
        {"id": "b", "last_bar": "2024-02-01T00:00:00", "outcome": later, "variant": its_variant},
    ]
    old = {"format": 1, "trainings": trainings, "history": ["a"], "pinned": True}
    store.folder.mkdir()
    store.index_path.write_text(json.dumps(old))
    assert (store.index().newest.outcome, store.index().pinned) == (newest, True)

    store.unpin()

    stored = json.loads(store.index_path.read_text())
    assert (stored["format"], stored["history"], store.index().newest.outcome) == (2, ["a"], newest)
    for before, after in zip(trainings, stored["trainings"], strict=True):
        assert before.items() <= after.items()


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
