"""Imports point down the layers, and the library stands on none of its rivals."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "tenon"
MODULES = sorted(SOURCE.rglob("*.py"))

# Lowest first. A package imports from itself and from earlier rows.
LAYERS = [
    {"codegen"},
    {"kernels"},
    {"core"},
    {"prims"},
    {"autograd"},
    {"ops"},
    {"sparse", "quantized", "amp"},
    {"graph", "random", "cpu", "cuda"},
    {"formats", "backends", "distributed", "array_api"},
    {"nn", "profiler"},
    {"optim", "distributions", "testing"},
    {"data"},
    {"vision", "shapes", "utils", "quantization", "tracing"},
    {"onnx", "drawing"},
    {"aten", "mx", "thnn"},
    {"cli"},
]
RIVALS = {"torch", "mxnet", "onnxruntime"}


def imports(path):
    """Yield the parts of each dotted name that the file imports, wherever in the file it does so."""
    package = path.relative_to(SOURCE.parent).parent.parts
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            anchor = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*anchor, *module, alias.name] for alias in node.names)


def test_every_package_has_a_layer():
    assert {path.relative_to(SOURCE).parts[0] for path in MODULES if path.parent != SOURCE} <= set().union(*LAYERS)


@pytest.mark.parametrize(
    ("row", "package"), [(row, name) for row, names in enumerate(LAYERS) for name in sorted(names)]
)
def test_imports_point_down(row, package):
    allowed = {package}.union(*LAYERS[:row])
    upward = [
        f"{path.relative_to(SOURCE)} imports {'.'.join(name)}"
        for path in MODULES
        if path.is_relative_to(SOURCE / package)
        for name in imports(path)
        if name[0] == "tenon" and not allowed.intersection(name[1:2])
    ]
    assert upward == []


def test_no_module_imports_a_rival():
    assert [(path.name, name) for path in MODULES for name in imports(path) if name[0] in RIVALS] == []


def test_importing_tenon_leaves_slow_modules_for_their_first_use():
    program = "import sys, tenon; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"scipy", "safetensors", *RIVALS}.isdisjoint(loaded)
