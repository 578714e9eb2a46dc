"""The examples that users copy."""

import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from metagate.simulator.markets import generate, write_export
from tests.trainer.causal.tables import shop

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_python_runs_beside_files_named_like_our_packages(tmp_path, page):
    for name in ("core", "trainer", "daemon", "simulator", "deploy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s file was imported')")
    write_export(generate(4_500, edge=0.5, start=datetime(2020, 2, 3)), tmp_path / "EURUSD_H1.csv")
    shop(600).to_csv(tmp_path / "shop.csv")
    (tmp_path / "script.py").write_text("\n".join(examples(page)), encoding="utf-8")

    ran = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)

    assert ran.returncode == 0, ran.stderr


@pytest.mark.slow
def test_the_notebook_runs_and_no_cell_floods_the_page(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output["data"]["text/plain"] for output in outputs if "data" in output]
    assert any(re.search(r"verdict +proven", text) for text in shown)
    assert max(map(len, shown)) < 4_000
    assert (tmp_path / "backtest.html").is_file()
