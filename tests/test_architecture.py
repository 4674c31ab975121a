"""Imports point only to earlier layers."""

import ast
from pathlib import Path

import pytest

import fastmetrics

PACKAGE = Path(fastmetrics.__file__).parent
LAYERS = [
    "container",
    "config",
    "errors",
    "typing",
    "docstrings",
    "spellings",
    "progress",
    "backends",
    "inputs",
    "statistics",
    "definitions",
    "metrics",
    "results",
    "files",
    "engine",
    "inference",
    "decisions",
    "validation",
    "linear",
    "adapters",
    "api",
    "reporting",
    "cli",
    "__main__",
]
SOURCES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_layers(path):
    parts = path.relative_to(PACKAGE).with_suffix("").parts
    allowed = {*LAYERS[: LAYERS.index(parts[0]) + 1], "__version__"}
    for package, *rest in (name.split(".") for name in imported(path)):
        if package == "fastmetrics":
            assert rest and rest[0] in allowed
        if package in ("numba", "llvmlite"):
            assert parts[:-1] in [("backends", "compiled"), ("linear", "kernels", "compiled")]
        if package == "sklearn":
            assert parts[0] in ("validation", "linear", "adapters")
