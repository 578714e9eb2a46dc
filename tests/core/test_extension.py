import numpy as np
import pytest

import metagate
from metagate.core.bundle import Bundle
from metagate.core.errors import InputError
from metagate.core.extension import Extension
from metagate.core.registry import ModelRegistry, checksum
from metagate.simulator.markets import generate

HEAD = "import numpy as np, pandas as pd\nfrom metagate import feature, label\n"
GOOD = """
@feature(lookback=21)
def swing(bars):
    print("chatter")
    return pd.Series(bars.close).pct_change().rolling(20).std()

@label(horizon=5)
def five_bars(bars):
    return -pd.Series(bars.close).diff(-5)
"""


def one(mark, body):
    return f"@{mark}\ndef mine(bars):\n    c = pd.Series(bars.close)\n    return {body}\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (one("feature(lookback=5)", "c.shift(-1)"), "mine looks ahead"),
        (one("feature(lookback=5)", "c - c.mean()"), "mine looks ahead"),
        (one("feature(lookback=50)", "c == c.rolling(99, center=True).max()"), "looks ahead"),
        (one("feature(lookback=5)", "c.rolling(20).mean()"), "more than its lookback of 5"),
        (one("feature(lookback=5)", "c.cumsum()"), "more than its lookback"),
        (one("feature(lookback=5)", "c[1:]"), "one number for each bar"),
        (one("feature(lookback=5)", "c * np.nan"), "no number for any bar"),
        (one("feature(lookback=5)", "bars.closing"), r"AttributeError.*line 6 of own\.py"),
        (one("feature(lookback=0)", "c"), "whole number of bars"),
        (one("feature", "c"), "whole number of bars"),
        (one("label(horizon=3)", "c.diff(-4)"), "further than its horizon of 3"),
        (one("label(horizon=3)", "c.diff(-3).abs() + 1"), "only one of the three"),
        ("def broken(:", "cannot be loaded: SyntaxError"),
        ("", "must mark functions"),
    ],
)
def test_a_faulty_extension_is_refused_with_its_cause(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        Extension(tmp_path / "own.py", (HEAD + source).encode()).check(generate(1_500))


def test_a_feature_cannot_change_the_bars(tmp_path):
    source = HEAD + one("feature(lookback=1)", "np.negative(bars.close, out=bars.close)")
    bars = generate(200)
    Extension(tmp_path / "own.py", source.encode()).features["mine"](bars)

    assert (bars.close > 0).all()


def test_a_bundle_runs_only_the_file_that_the_config_names_and_it_was_trained_with(
    tmp_path, capsys
):
    path, bars = tmp_path / "own.py", generate(4_000, edge=1)
    path.write_text(HEAD + GOOD)
    trained = metagate.train(bars, tmp_path, settings={"training.extension": path})
    store, manifest = ModelRegistry(trained.path.parent), trained.manifest
    bundle = Bundle.load(store, manifest.id, path)
    p_buy, p_gate = bundle.signals(bars)

    assert capsys.readouterr().out == ""
    assert manifest.features.extension == checksum(path.read_bytes())
    assert "own.py" not in (trained.path / "manifest.json").read_text()
    assert bundle.features.names[-1] == "swing"
    assert bundle.signal(bars[-bundle.features.lookback :]) == (p_buy[-1], p_gate[-1])
    with pytest.raises(InputError, match="extension is not set"):
        Bundle.load(store, manifest.id)
    path.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", encoding="utf-8")
    with pytest.raises(InputError, match="has changed"):
        Bundle.load(store, manifest.id, path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("recipe", ["default", "article-fast"])
def test_the_users_label_is_what_is_learnt(tmp_path, recipe):
    """It calls for buying after a rise, in a market that rewards the opposite."""
    path, bars = tmp_path / "own.py", generate(2_000, edge=1)
    path.write_text(HEAD + one("label(horizon=1)", "c.diff(10)"))
    small = {"candidates": 1, "learners": 2, "main_iterations": 10, "meta_iterations": 5}
    chosen = {"training": {"extension": path, "article": small}}
    trained = metagate.train(bars, tmp_path, recipe=recipe, settings=chosen)
    p_buy, _ = Bundle.load(ModelRegistry(trained.path.parent), trained.manifest.id).signals(bars)

    assert np.corrcoef(p_buy[500:], bars.close[500:] - bars.close[490:-10])[0, 1] > 0.5


def test_a_feature_with_no_value_gives_no_signal_in_the_verdict_the_tester_or_live(tmp_path):
    path, bars = tmp_path / "own.py", generate(2_000, edge=1)
    runs_out = f"np.where(bars.time < {bars.time[1_800]}, c.diff(), np.nan)"
    path.write_text(HEAD + one("feature(lookback=2)", runs_out))
    trained = metagate.train(bars, tmp_path, settings={"training.extension": path})
    bundle = Bundle.load(ModelRegistry(trained.path.parent), trained.manifest.id, path)

    for p_buy in (trained.evidence.p_buy, bundle.signals(bars)[0]):
        assert np.isfinite(p_buy[1_700:1_800]).all()
        assert np.isnan(p_buy[1_800:]).all()
    assert np.isnan(bundle.signal(bars)).all()
