"""Imports run one way, from `teaching` to `course` to the core."""

import ast
import subprocess
import sys
from pathlib import Path

import nnlib


def test_the_core_loads_no_plotting_or_notebook_package():
    command = [sys.executable, "-c", "import sys, nnlib; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "nnlib" in loaded
    assert not loaded & {"matplotlib", "IPython", "ipywidgets", "nbgrader"}


def test_no_module_imports_from_a_level_above_it():
    package, levels = Path(nnlib.__file__).parent, {"course": 1, "teaching": 2}
    levels |= {"cli.py": 3, "__main__.py": 3}
    for path in package.rglob("*.py"):
        level = levels.get(path.relative_to(package).parts[0], 0)
        above = tuple(f"nnlib.{name}" for name in levels if levels[name] > level)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                assert not any((prefix + each.name).startswith(above) for each in node.names), path
