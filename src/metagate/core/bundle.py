"""A bundle, loaded and ready to score bars.

Each model takes `features`, float32 [rows, columns], and gives `probability`, float32 [rows, 1]:
the main model that buying is right, the meta model that this is a moment to trade.
"""

from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime

from metagate.core.bars import Bars, Floats, Mask
from metagate.core.extension import FROM_FUNCTIONS, Extension, read_source
from metagate.core.familiar import FamiliarRanges
from metagate.core.features import Features, Rows
from metagate.core.manifest import Manifest
from metagate.core.registry import MAIN, META, BundleError, ModelRegistry, checksum
from metagate.core.thin_times import ThinTimes
from metagate.core.timeframes import Timeframe

INPUT, OUTPUT = "features", "probability"
_BATCH_ROWS = 256


class Model:
    def __init__(self, onnx: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # One row at a time needs neither threads, which spin when idle, nor an arena.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])

    def one(self, row: Rows) -> float:
        probability: float = self._session.run([OUTPUT], {INPUT: row})[0].item()
        return probability

    def many(self, rows: Rows) -> Floats:
        probabilities = np.empty(len(rows))
        for start in range(0, len(rows), _BATCH_ROWS):
            batch = slice(start, start + _BATCH_ROWS)
            probabilities[batch] = self._session.run([OUTPUT], {INPUT: rows[batch]})[0][:, 0]
        return probabilities


class Bundle:
    def __init__(
        self, manifest: Manifest, main: bytes, meta: bytes, extension: Extension | None = None
    ) -> None:
        self.manifest = manifest
        self.thin_times = ThinTimes(manifest.hours, manifest.timeframe.seconds)
        self.features = Features(manifest.features, extension, self.thin_times)
        self._familiar = FamiliarRanges(self.features.names, manifest.familiar)
        self._main, self._meta = Model(main), Model(meta)

    @classmethod
    def load(
        cls, registry: ModelRegistry, bundle_id: str, extension: Path | Extension | None = None
    ) -> Self:
        """`extension` is the config's `training.extension`. It runs only if the bundle needs it."""
        manifest = registry.manifest(bundle_id)
        main, meta = registry.model(manifest, MAIN), registry.model(manifest, META)
        if not manifest.features.custom:
            return cls(manifest, main, meta)
        recorded = manifest.features.extension or ""
        if isinstance(extension, Extension) and extension.gives_features_of(recorded):
            return cls(manifest, main, meta, extension)
        if recorded.startswith(FROM_FUNCTIONS):
            raise BundleError(
                f"Bundle {bundle_id} was trained with features passed from Python. There, pass the "
                "same ones, unchanged. For a command or the daemon, put them in a file, name it as "
                "training.extension and train again."
            )
        if isinstance(extension, Extension):
            raise BundleError(f"Bundle {bundle_id} takes its features from a file. Pass none.")
        source = read_source(extension) if extension else b""
        if not extension or checksum(source) != manifest.features.extension:
            fault = f"{extension} has changed" if extension else "training.extension is not set"
            raise BundleError(
                f"Bundle {bundle_id} uses features from a file of your own, but {fault}. "
                "Set training.extension to the file that it was trained with, or train again."
            )
        return cls(manifest, main, meta, Extension(extension, source))

    def check_fits(self, symbol: str, timeframe: Timeframe) -> None:
        """An empty symbol, from a file whose name does not say, fits any."""
        own = self.manifest
        other_symbol = symbol and own.symbol and symbol.lower() != own.symbol.lower()
        if other_symbol or timeframe != own.timeframe:
            raise BundleError(
                f"Bundle {own.id} was trained on {own.symbol} {own.timeframe}, not {symbol} "
                f"{timeframe}. Train one for this market, or set the symbol with --symbol."
            )

    def signal(self, bars: Bars) -> tuple[float, float]:
        """`p_buy` and `p_gate` at the close of the last bar; NaN if a feature has no value."""
        row = self.features.newest(bars)
        spec = self.manifest.features
        if (spec.custom or spec.related) and self.features.missing(row)[0]:
            return np.nan, np.nan
        return self._main.one(row), self._meta.one(row)

    def signals(self, bars: Bars) -> tuple[Floats, Floats]:
        """`p_buy` and `p_gate` at the close of every bar; NaN until the lookback is full."""
        rows = self.features.rows(bars)
        warm_up = np.full(len(bars) - len(rows), np.nan)
        p_buy, p_gate = self._main.many(rows), self._meta.many(rows)
        missing = self.features.missing(rows)
        p_buy[missing] = p_gate[missing] = np.nan
        return np.r_[warm_up, p_buy], np.r_[warm_up, p_gate]

    def unfamiliar_features(self, bars: Bars) -> list[str]:
        """The features that lie far outside their training range at the last bar's close."""
        if not self.manifest.familiar:
            return []
        outside = self._familiar.outside(self.features.newest(bars))[0]
        return [self.features.names[column] for column in np.flatnonzero(outside)]

    def unfamiliar(self, bars: Bars) -> Mask:
        """Whether there is such a feature, at the close of every bar."""
        unfamiliar = np.zeros(len(bars), bool)
        if self.manifest.familiar:
            outside = self._familiar.outside(self.features.rows(bars))
            unfamiliar[self.features.lookback - 1 :] = outside.any(axis=1)
        return unfamiliar
