import re
import shlex
from datetime import datetime
from pathlib import Path

import metagate
from metagate.simulator.markets import generate, write_export

PAGE = Path(__file__).parents[2] / "docs" / "experiments.md"


def test_every_example_on_the_experiments_page_runs(cli, tmp_path):
    def blocks(language):
        return re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)

    bars = generate(4_500, edge=0.5, start=datetime(2020, 2, 3))
    write_export(bars, tmp_path / "EURUSD_H1.csv")
    (extension,) = blocks("python")
    (tmp_path / "mine.py").write_text(extension)
    (tmp_path / "config.toml").write_text(*blocks("toml"))

    for line in "".join(blocks("sh")).splitlines():
        ran = cli(*shlex.split(line)[1:])
        assert ran.status == 0, ran.err

    families = metagate.show_model(models="mine").manifest.features.families
    assert list(families) == ["stretch", "unrest", "clock"]


def test_every_example_on_the_page_of_ideas_runs(cli, tmp_path):
    def blocks(language):
        text = PAGE.with_name("ideas.md").read_text(encoding="utf-8")
        return re.findall(rf"```{language}\n(.*?)```", text, re.S)

    for seed, symbol in enumerate(("EURUSD", "GBPUSD", "XAUUSD")):
        bars = generate(6_000, seed=seed, edge=0.5, start=datetime(2019, 9, 2))
        write_export(bars, tmp_path / f"{symbol}_H1.csv")
    (tmp_path / "mine.py").write_text(*blocks("python"))
    (tmp_path / "events.csv").write_text(*blocks("csv"))
    for line in "".join(blocks("sh")).splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0
    session, trailing, *others = blocks("toml")
    config = "".join([session, trailing.removeprefix("[rule]"), *others, 'extension = "mine.py"'])
    (tmp_path / "config.toml").write_text(config)

    trained = metagate.train("EURUSD_H1.csv", "all")

    assert list(trained.manifest.features.related) == ["GBPUSD", "D1", "XAUUSD_H4"]
