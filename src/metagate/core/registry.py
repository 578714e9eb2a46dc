"""One market's bundles on disk, and which of them trades.

<models>/<market>/index.json      what was trained, what was current, whether it is pinned
<models>/<market>/<id>/           manifest.json, main.onnx, meta.onnx, report.html
"""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from metagate.core.errors import InputError, MetagateError, suggestion
from metagate.core.files import rename, write_atomically
from metagate.core.manifest import BUNDLE_FORMAT, Manifest, Outcome

MANIFEST, MAIN, META, REPORT = "manifest.json", "main.onnx", "meta.onnx", "report.html"
_MANIFEST_CHECKSUM = "manifest.sha256"
INDEX_FORMAT = 2


class BundleError(InputError):
    """A bundle is damaged, or does not fit the market."""


class TrainingRecord(BaseModel, defer_build=True):
    """What is remembered of a training, even after its bundle is pruned."""

    id: str
    last_bar: datetime
    outcome: Outcome
    variant: str  # the same for trainings that differ only in their bars
    experiment: bool = False  # anything but the market's own retraining
    bundle_format: int = 1


class Index(BaseModel, defer_build=True):
    format: int = INDEX_FORMAT
    trainings: list[TrainingRecord] = []
    history: list[str] = []  # in the order they were made current, ending with the current one
    pinned: bool = False
    daemon_config: str | None = None  # identifies the config under which a daemon last retrained

    @property
    def current(self) -> str | None:
        return self.history[-1] if self.history else None

    @property
    def newest(self) -> TrainingRecord | None:
        """The market's own retraining on the latest bars, whichever bundle is current.

        Until there is one, the current bundle stands in for it.
        """
        runs = [run for run in self.trainings if not run.experiment]
        runs = runs or [run for run in self.trainings if run.id == self.current]
        return max(reversed(runs), key=lambda run: run.last_bar, default=None)


class ModelRegistry:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.index_path = folder / "index.json"

    def index(self) -> Index:
        try:
            index = Index.model_validate_json(self.index_path.read_bytes())
        except FileNotFoundError:
            return Index()
        except ValidationError:
            raise BundleError(
                f"{self.index_path} is damaged. Delete it, then choose a bundle with "
                "`metagate models promote` or train a new one."
            ) from None
        if index.format > INDEX_FORMAT:
            raise BundleError(f"{self.index_path} is from a newer metagate. Upgrade this one.")
        return _from_format_1(index) if index.format == 1 else index

    def ids(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.folder.glob("[!.]*") if path.is_dir())

    def resolve(self, bundle_id: str | None) -> str:
        """The bundle that the user named, or else the current one, or else the latest."""
        known = self.ids()
        if bundle_id is None and (current := self.index().current):
            return current
        if not known:
            raise InputError(f"There is no bundle in {self.folder}. Run `metagate train` first.")
        if bundle_id is None or bundle_id in known:
            return bundle_id or known[-1]
        raise InputError(f"There is no bundle {bundle_id!r}. {suggestion(bundle_id, known)}")

    def manifest(self, bundle_id: str) -> Manifest:
        expected = self._read(bundle_id, _MANIFEST_CHECKSUM).decode("latin-1")
        content = self._read(bundle_id, MANIFEST, expected)
        if json.loads(content)["format"] > BUNDLE_FORMAT:
            raise BundleError(f"Bundle {bundle_id} is from a newer metagate. Upgrade this one.")
        return Manifest.model_validate_json(content)

    def model(self, manifest: Manifest, name: str) -> bytes:
        return self._read(manifest.id, name, manifest.checksums[name])

    def add(
        self, manifest: Manifest, files: Mapping[str, bytes], *, experiment: bool = False
    ) -> Manifest:
        """Write a bundle, which appears whole or not at all. It does not become current."""
        checksums = {name: checksum(files[name]) for name in (MAIN, META)}
        manifest = manifest.model_copy(update={"checksums": checksums})
        described = manifest.model_dump_json(indent=2).encode()
        files = {**files, MANIFEST: described, _MANIFEST_CHECKSUM: checksum(described).encode()}
        with self._editing() as index:
            partial = self.folder / ".partial"
            shutil.rmtree(partial, ignore_errors=True)
            for name, content in files.items():
                write_atomically(partial / name, content)
            rename(partial, self.folder / manifest.id)
            index.trainings.append(
                TrainingRecord(
                    id=manifest.id,
                    last_bar=manifest.last_bar,
                    outcome=manifest.verdict.outcome,
                    variant=variant(manifest.settings),
                    experiment=experiment,
                    bundle_format=manifest.format,
                )
            )
        return manifest

    def note_daemon_config(self, identity: str) -> None:
        if self.index().daemon_config != identity:
            with self._editing() as index:
                index.daemon_config = identity

    def offer(self, bundle_id: str) -> bool:
        """Make a new bundle current, unless the user has pinned another."""
        with self._editing() as index:
            if not index.pinned:
                _make_current(index, bundle_id)
            return not index.pinned

    def pin(self, bundle_id: str) -> None:
        """Make a bundle current by hand. Retraining does not replace it."""
        with self._editing() as index:
            _make_current(index, bundle_id)
            index.pinned = True

    def unpin(self) -> None:
        with self._editing() as index:
            index.pinned = False

    def previous(self) -> str:
        """The bundle that was current before this one."""
        known = self.ids()
        for bundle_id in reversed(self.index().history[:-1]):
            if bundle_id in known:
                return bundle_id
        raise InputError(
            f"No earlier bundle was current in {self.folder}. "
            "Choose one with `metagate models list` and `metagate models promote`."
        )

    def roll_back(self, bundle_id: str) -> None:
        """Undo every promotion since `bundle_id`, and pin it."""
        with self._editing() as index:
            del index.history[index.history.index(bundle_id) + 1 :]
            index.pinned = True

    def prune(self, keep: int, in_use: str | None) -> None:
        """Delete all but the newest bundles, the current one, its fallback and `in_use`."""
        with self._editing() as index:
            # A folder that the user put here is not ours to delete.
            ours = {run.id for run in index.trainings}
            ours |= {file.parent.name for file in self.folder.glob(f"*/{_MANIFEST_CHECKSUM}")}
            bundles = [name for name in self.ids() if name in ours]
            spared = {*bundles[-keep:], *index.history[-2:], in_use}
            for bundle_id in set(bundles) - spared:
                shutil.rmtree(self.folder / bundle_id, ignore_errors=True)
            index.history = [name for name in index.history if name in spared]

    def _read(self, bundle_id: str, name: str, expected: str | None = None) -> bytes:
        try:
            content = (self.folder / bundle_id / name).read_bytes()
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        else:
            if expected in (None, checksum(content)):
                return content
            fault = "does not match its checksum"
        raise BundleError(
            f"Bundle {bundle_id} in {self.folder} is damaged: {name} {fault}. "
            "Run `metagate models rollback`, or train again."
        )

    @contextmanager
    def _editing(self) -> Iterator[Index]:
        from filelock import FileLock, Timeout  # slow to import, and `status` never edits

        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / ".lock", timeout=10):
                index = self.index()
                yield index
                write_atomically(self.index_path, index.model_dump_json(indent=2).encode())
        except Timeout:
            raise MetagateError(f"Another process is changing {self.folder}. Try again.") from None


def _from_format_1(index: Index) -> Index:
    """Format 1 did not mark experiments, so this guesses in a way that never opens a shut gate.

    A `proven` training is taken for an experiment if no bundle with its settings has been current.
    Every other verdict goes on counting. The next change to the index stores the result.
    """
    traded = {run.variant for run in index.trainings if run.id in index.history}
    for run in index.trainings:
        run.experiment = run.outcome == "proven" and run.variant not in traded
    index.format = INDEX_FORMAT
    return index


def _make_current(index: Index, bundle_id: str) -> None:
    index.history = [*(name for name in index.history if name != bundle_id), bundle_id]


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def variant(settings: Mapping[str, object]) -> str:
    """Identifies the settings. `training.tries` changes no model, so it is left out."""
    shaping = {key: value for key, value in settings.items() if key != "training.tries"}
    return checksum(json.dumps(shaping, sort_keys=True).encode())[:12]
