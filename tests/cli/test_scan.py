import sys
import tomllib
from pathlib import Path

import pytest

import metagate
from metagate.api.scanning import terminal
from metagate.core.config import load_config
from metagate.core.overrides import parse_variations
from metagate.simulator.markets import generate, write_export
from metagate.simulator.terminal import SimulatedSymbol
from metagate.trainer.learning import cores
from tests.daemon.rig import Rig, hourly_bars

FEW_BARS = ("--set", "training.min_bars=500")


@pytest.fixture
def export(tmp_path):
    (tmp_path / "bars").mkdir()

    def export(name, count=1_200, **options):
        write_export(generate(count, **options), tmp_path / "bars" / f"{name}.csv")

    return export


def test_the_planted_market_comes_first_and_bad_files_are_skipped_uncounted(cli, export):
    export("AUDUSD_H1", seed=1)
    export("EURUSD_H1", 4_000, edge=0.9, spread_points=2)
    export("USDCHF_H1", 300)
    Path("bars/&GBPUSD.csv").write_text("no bars here")
    Path("config.toml").write_text("[costs]\ncommission_points = 0\n")

    ran = cli("scan", "--bars", "bars", "--report", "scan.html", "--json")

    found, page = ran.json, Path("scan.html").read_text("utf-8")
    assert [each["market"] for each in found["results"]] == ["EURUSD_H1", "AUDUSD_H1"]
    assert (found["tries"], found["proven"], found["results"][0]["verdict"]) == (2, 1, "proven")
    assert tomllib.loads(found["config"])["markets"] == [
        {"symbol": "EURUSD", "timeframe": "H1", "training": {"tries": 2}}
    ]
    assert [each["name"] for each in found["skipped"]] == ["&GBPUSD.csv", "USDCHF H1"]
    assert "Skipped USDCHF H1: Training needs at least" in ran.err
    assert "Of 2 tries, 1 is proven." in page
    assert "&amp;GBPUSD.csv" in page
    assert not Path("state").exists()


def test_noise_is_plainly_not_worth_trading_and_gets_a_block_only_if_picked(cli, export):
    export("first")
    export("second", seed=1)

    unpicked = cli("scan", "--bars", "bars").out
    picked = cli("scan", "--bars", "bars", "--pick", "second_h1").out

    assert "Nothing here is worth trading" in unpicked
    assert "[[markets]]" not in unpicked
    assert "will not trade these until they are proven: second_H1" in picked
    assert 'symbol = "second"' in picked


@pytest.mark.parametrize(
    "recipe", ["default", pytest.param("article-fast", marks=pytest.mark.slow)]
)
def test_train_gives_the_scans_verdict_with_the_printed_block(cli, export, recipe):
    export("EURUSD_H1", 3_200, edge=0.9, spread_points=2)
    shared = "[training.article]\ncandidates = 2\n"
    Path("config.toml").write_text(shared)
    options = ["--timeframes", "H2", "--vary", "rule.stop_multiple=2,9", "--recipe", recipe]
    until = ["--until", "2015-06-20"]
    found = cli("scan", "--bars", "bars", *options, *until, "--pick", "2", "--json").json
    Path("config.toml").write_text(shared + found["config"])

    trained = cli(
        "train", "--bars", "bars/EURUSD_H1.csv", "--market", "EURUSD_H2", *until, "--json"
    )

    scanned, trained = found["results"][1], trained.json
    assert scanned["trades"] == trained["unseen"]["trades"] > 0
    assert (scanned["verdict"], scanned["t"]) == (trained["verdict"], trained["effect"]["t"])
    assert scanned["t_needed"] == trained["effect"]["t_needed"]
    assert trained["effect"]["tried"] == 2
    assert metagate.show_model(trained["bundle"]).manifest.settings["training.tries"] == 2
    assert load_config().settings.markets[0].training.until is None


def test_a_new_count_of_tries_is_not_itself_a_try(cli, export):
    export("EURUSD_H1", 2_000, edge=0.9, spread_points=2)
    train = ("train", "--bars", "bars/EURUSD_H1.csv", "--json")

    counts = [cli(*train, "--set", f"training.tries={n}").json["effect"]["tried"] for n in (1, 50)]

    assert counts == [1, 50]


def test_blocks_keep_a_markets_own_settings_and_two_tries_of_it_get_two_names(cli, export):
    export("EURUSD_H1")
    block = '[[markets]]\nsymbol = "EURUSD"\ntimeframe = "H1"\nvolume = 0.3\nmagic = 7\n'
    Path("config.toml").write_text(block + "costs.slippage_points = 3\ntraining.tries = 40\n")

    found = metagate.scan("bars", vary={"rule.stop_multiple": [4, 4.0, 6]})
    Path("config.toml").write_text(found.config_blocks(1, 2))

    markets = load_config().settings.markets
    assert [market.name for market in markets] == ["EURUSD_H1", "EURUSD_H1_2"]
    assert {market.rule.stop_multiple for market in markets} == {4, 6}
    assert {(m.volume, m.costs.slippage_points, m.training.tries) for m in markets} == {
        (0.3, 3, 40)
    }
    assert list(found.to_frame().index) == [1, 2]


def test_a_timeframes_own_file_is_preferred_and_a_shorter_one_cannot_be_built(cli, export):
    export("EURUSD_H1", 2_400)
    export("EURUSD_H4", 600, timeframe="H4")

    found = cli("scan", "--bars", "bars", "--timeframes", "m30,h2,H4", *FEW_BARS, "--json").json

    files = {each["market"]: Path(each["file"]).name for each in found["results"]}
    assert files == {"EURUSD_H2": "EURUSD_H1.csv", "EURUSD_H4": "EURUSD_H4.csv"}
    assert [each["name"] for each in found["skipped"]] == ["EURUSD M30"]


def test_a_try_that_fails_is_reported_and_the_rest_go_on(cli, export):
    export("EURUSD_H1")
    long_features = "training.features={stretch=[20]},{stretch=[5000]}"

    found = cli("scan", "--bars", "bars", "--vary", long_features, "--pick", "1,2", "--json").json

    assert (len(found["results"]), found["tries"]) == (1, 2)
    assert "need at least" in found["skipped"][0]["reason"]
    assert tomllib.loads(found["config"])["markets"][0]["training"]["features"] == {"stretch": [20]}


def test_the_terminals_symbols_are_scanned_without_touching_the_state_folder(
    cli, tmp_path, monkeypatch
):
    symbols = [SimulatedSymbol(hourly_bars(name)) for name in ("EURUSD", "GBPUSD", "EURGBP")]
    rig = Rig(tmp_path / "state", instruments=symbols)
    monkeypatch.setitem(sys.modules, "MetaTrader5", rig.mt5)
    monkeypatch.setattr(terminal, "SYSTEM_CLOCK", rig.clock)

    found = cli("scan", "--symbols", "*usd,!GBP*", "--timeframes", "H1,H2,D1", "--json").json
    related = cli(
        "scan", "--symbols", "EURUSD", "--vary", 'training.related=[],["GBPUSD"]', "--json"
    )
    unknown = cli("scan", "--symbols", "EURUS")

    assert sorted(each["market"] for each in found["results"]) == ["EURUSD_H1", "EURUSD_H2"]
    assert [each["name"] for each in found["skipped"]] == ["EURUSD D1"]
    assert not Path("state").exists()
    assert (len(related.json["results"]), related.json["skipped"]) == (2, [])
    assert (unknown.status, "It has EURUSD" in unknown.err) == (2, True)


@pytest.mark.slow
def test_several_processes_give_the_results_of_one(cli, export, monkeypatch):
    for seed in range(3):
        export(f"market{seed}", 2_000, seed=seed, edge=0.9, spread_points=2)
    alone, shares = metagate.scan("bars").summary(), []
    monkeypatch.setattr(cores, "_WORTH_PROCESSES_BARS", 0)

    assert metagate.scan("bars", progress=shares.append).summary() == alone
    assert shares == [1 / 3, 2 / 3, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either --bars"),
        ("--bars bars --symbols EUR*", "either --bars"),
        ("--bars nowhere", "no folder or file nowhere"),
        ("--bars bars --timeframes H5", "no timeframe 'H5'"),
        ("--bars bars --timeframes D1", "Nothing could be scanned"),
        ("--bars bars --vary rule.stop_multiple", "KEY=A,B"),
        ("--bars bars --vary rule.stop_multple=1,2", "stop_multiple"),
        ("--bars bars --vary rule.stop_multiple=1,x", "rule.stop_multiple"),
        ("--bars bars --vary training.recipe=default,artcle", "no recipe"),
        ("--bars bars --vary training.tries=1,2", "cannot vary"),
        ("--bars bars --vary training.seed=1,2 --seed 3", "given twice"),
        ("--bars bars --pick 2", "no rank 2"),
        ("--bars bars --pick EURUSD_H4", "EURUSD_H1"),
        ("--bars bars --report bars/EURUSD_H1.csv", "would overwrite"),
        ("--bars bars --vary training.seed=" + ",".join(["1"] * 5_001), "at most 5,000"),
    ],
    ids=lambda text: text[:50],
)
def test_a_mistake_is_refused_with_its_remedy(cli, export, options, message):
    export("EURUSD_H1")

    ran = cli("scan", *options.split())

    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("8, 16.5", [8, 16.5]),
        ("buy,both", ["buy", "both"]),
        ("10:00-18:00,08:00-12:00", ["10:00-18:00", "08:00-12:00"]),
        ('[],["D1","H4"]', [[], ["D1", "H4"]]),
        (r'"C:\new.py","C:\two.py"', [r"C:\new.py", r"C:\two.py"]),
    ],
)
def test_the_values_to_vary_are_read_as_set_reads_one(text, values):
    assert parse_variations([f"key={text}"]) == {"key": values}
