"""What `import metagate` offers."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import typer

import metagate
from metagate.cli.main import app

MANUAL = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")


def test_type_checkers_see_the_same_names_that_load():
    tree = ast.parse(Path(metagate.__file__).read_text(encoding="utf-8"))
    typed = {
        alias.name: node.module.removeprefix("metagate.")
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("metagate")
        for alias in node.names
    }

    assert typed == metagate._MODULES
    assert all(callable(getattr(metagate, name)) for name in dir(metagate))


def test_the_manual_gives_an_exported_function_for_every_command():
    table = MANUAL.partition("## Functions")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:4] for line in table.splitlines() if line.startswith("| `")]
    commands = {word for row in rows for word in re.findall(r"`([\w-]+)", row[0])}
    names = {name for row in rows for name in re.findall(r"(\w+)\(", row[1])}
    names |= {name for row in rows for name in re.findall(r"`([A-Z]\w+)`", row[2])}

    assert set(typer.main.get_command(app).commands) <= commands
    assert names <= set(dir(metagate))


def test_help_loads_no_heavy_library():
    code = "import sys, metagate.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pydantic", "rich"} & set(loaded)
