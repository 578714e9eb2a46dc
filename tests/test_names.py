import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_classes_in_the_package_share_a_name():
    files = defaultdict(list)
    for folder in ("src/metagate", "daemon", "trainer", "deploy"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    files[node.name].append(path.relative_to(ROOT).as_posix())
    assert "SimulatedTerminal" in files
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
