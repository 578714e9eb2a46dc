"""What `pip install` gives a user."""

import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
SOURCES = {"src/metagate": "metagate"} | {
    name: f"metagate/{name}" for name in ("daemon", "trainer", "deploy")
}


@pytest.mark.slow
def test_the_wheel_holds_one_import_name_with_every_source_file_and_template(tmp_path):
    project, expected = tmp_path / "project", set()
    for folder, package in SOURCES.items():
        copy = project / folder
        shutil.copytree(ROOT / folder, copy, ignore=shutil.ignore_patterns("__pycache__"))
        files = (path.relative_to(copy) for path in copy.rglob("*") if path.is_file())
        expected |= {f"{package}/{path.as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, project)

    # It builds the source archive, and then the wheel from that, so both are checked.
    build = [sys.executable, "-m", "uv", "build", "--quiet", "--python", sys.executable]
    subprocess.run(build, cwd=project, check=True)

    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_versions_that_are_known_not_to_work_are_not_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    allowed = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}

    assert "0.15.0" not in allowed["typer"]
    assert "5.0.44" not in allowed["MetaTrader5"]
    assert "3.15" not in SpecifierSet(project["requires-python"])
