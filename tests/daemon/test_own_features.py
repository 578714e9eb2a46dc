from metagate.core.manifest import FeatureSpec
from metagate.core.registry import checksum
from tests.daemon.rig import Rig

SOURCE = b"""
import numpy as np
from pathlib import Path
from metagate import feature

@feature(lookback=1)
def rate(bars):
    return np.full(len(bars), float(Path(__file__).with_name("rate.txt").read_text()))
"""


def test_a_feature_whose_side_file_runs_out_gives_no_entry_and_an_alert(tmp_path):
    extension, side_file = tmp_path / "own.py", tmp_path / "rate.txt"
    extension.write_bytes(SOURCE)
    side_file.write_text("nan")
    spec = FeatureSpec(
        families={"mean_gap": (3,)}, digits=5, custom={"rate": 1}, extension=checksum(SOURCE)
    )
    rig = Rig(tmp_path / "state", {"training": {"extension": extension}})

    rig.start(features=spec).next_bar(None).next_bar()

    assert not rig.mt5.sent
    (alert,) = rig.heard("feature_missing")
    assert "rate has no value" in alert

    side_file.write_text("1.5")
    assert len(rig.next_bar().positions) == 1
