import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_demo_trains_trades_swaps_and_reports(cli, tmp_path):
    ran = cli("demo", "--out", "my demo", "--json")

    for shown in ("planted", "training", "Bought", "Sold", "Scheduled retraining", "has replaced"):
        assert shown in ran.err
    assert ran.json["live_trades"] > 0
    assert "planted" in (tmp_path / "my demo" / "report.html").read_text(encoding="utf-8")


def test_the_demo_leaves_a_users_own_folder_alone(cli, tmp_path):
    (tmp_path / "state").mkdir()

    assert cli("demo", "--out", ".").status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_the_demo_replaces_no_report_and_trades_in_no_other_state_folder(cli, tmp_path):
    (tmp_path / "report.html").write_text("mine")

    assert cli("demo", "--out", ".").status == 2
    assert cli("demo", "--set", f"state_dir={tmp_path / 'live'}").status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, source):
    if not (uv := shutil.which("uv")) or not (ROOT / ".git").exists():
        pytest.skip("needs uv and a git checkout")

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--quiet", "--out-dir", "dist", ROOT)
        (package,) = tmp_path.glob("dist/*.whl")
    run(uv, "venv", "--quiet", "env")
    run(uv, "pip", "install", "--quiet", "--python", "env", package)
    program = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "metagate"

    assert json.loads(run(program, "demo", "--json"))["live_trades"] > 0
