"""Imports follow the flow of data. docs/architecture.md describes the layers."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "replay"

# A module may import from its own layer, and from those listed before it.
LAYERS = [
    "arrays categorical checks compiled errors formatting runtime simd validation",
    *("log", "model", "policies", "inference", "diagnostics", "simulation", "estimators"),
    *("results", "report", "study", "experiments"),
    "cli __init__ __main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}

# A result offers methods that draw it, and they import the report when they are called.
ALLOWED = {("results", "report")}


def imported_by(file):
    """The parts of the package that a file imports, inside its functions too."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (path[1] for path in paths if path[0] == "replay" and len(path) > 1)


def test_imports_follow_the_flow_of_data():
    parts = {
        file: file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for file in PACKAGE.rglob("*.py")
    }
    assert set(parts.values()) == set(RANK), "give each part of the package a layer"
    against = [
        f"{file.relative_to(PACKAGE)} imports replay.{other}"
        for file, part in parts.items()
        for other in imported_by(file)
        if RANK[other] > RANK[part] and (part, other) not in ALLOWED
    ]
    assert not against
