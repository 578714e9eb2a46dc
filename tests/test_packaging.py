"""What `pip install` gives a user."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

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
