"""Imports point down the layers and form no cycle, and the library stands on none of its rivals."""

import ast
import functools
import graphlib
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((SOURCE / "tenon").rglob("*.py"))
}

# Lowest first. A package imports from itself and from earlier rows. A dotted name is a module that is filed where
# PyTorch has it, but stands above the rest of its package.
LAYERS = [
    {"algebra", "codegen"},
    {"kernels"},
    {"core"},
    {"prims"},
    {"autograd"},
    {"ops"},
    {"sparse", "quantized", "amp"},
    {"graph", "cpu", "cuda", "random"},
    {"backends", "distributed", "array_api"},
    {"nn"},
    {"formats", "optim", "distributions", "testing"},
    {"data", "profiler", "distributed.optim"},
    {"vision", "shapes", "utils", "quantization", "tracing", "autograd.profiler"},
    {"onnx", "drawing"},
    {"aten", "mx", "thnn"},
    {"cli"},
]
ROWS = {name: row for row, names in enumerate(LAYERS) for name in names}

# `check`, `draw` and `onnx.export` also take MXNet's models, and load that vocabulary when they are given one.
UPWARD = {
    ("tenon.drawing.models", "tenon.mx.visualization"),
    ("tenon.shapes.inputs", "tenon.mx.ndarray"),
    ("tenon.shapes.proving", "tenon.mx.symbol.checking"),
    ("tenon.tracing.models", "tenon.mx.subjects"),
}
RIVALS = {"torch", "mxnet", "onnxruntime"}


def names_imported(node, package):
    """Return the dotted names that `node` imports: as a statement, or by a text that it gives to `import_module`."""
    match node:
        case ast.Import():
            return [alias.name for alias in node.names]
        case ast.ImportFrom():
            anchor = package[: len(package) - node.level + 1] if node.level else ()
            return [".".join(filter(None, [*anchor, node.module, alias.name])) for alias in node.names]
        case ast.Call(ast.Attribute(attr="import_module") | ast.Name("import_module"), [ast.Constant(name), *_]):
            return [name]
    return []


def home(name):
    """Return the module that defines the dotted `name`: for another library's, that library."""
    while name not in MODULES and "." in name:
        name = name.rpartition(".")[0]
    return name


def layer(module):
    parts = module.split(".")
    return next((name for name in (".".join(parts[1:3]), ".".join(parts[1:2])) if name in ROWS), None)


@functools.cache
def imports():
    """Return `(module, target, is_for_annotations)` for every import, wherever in its file it stands."""
    found = set()
    for module, path in MODULES.items():
        package, guarded = path.relative_to(SOURCE).parent.parts, set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING":
                guarded.update(node.body)
            elif isinstance(node, ast.Import | ast.ImportFrom | ast.Call):
                found.update((module, home(name), node in guarded) for name in names_imported(node, package))
    return found


def test_every_package_has_a_layer():
    assert [module for module, path in MODULES.items() if path.parent.name != "tenon" and not layer(module)] == []


def test_imports_point_down():
    upward = {
        (module, target)
        for module, target, _ in imports()
        if target in MODULES and layer(module) not in (None, layer(target))
        if ROWS.get(layer(target), len(LAYERS)) >= ROWS[layer(module)]
    }
    assert upward == UPWARD


def test_no_modules_import_each_other():
    """An import inside a function counts. One for annotations alone does not."""
    order = graphlib.TopologicalSorter()
    for module, target, is_for_annotations in imports():
        if target != module and not is_for_annotations:
            order.add(module, target)
    names = list(order.static_order())  # A `CycleError` lists the modules of a cycle.
    assert names.index("tenon.core.tensor") < names.index("tenon")


def test_no_module_imports_a_rival():
    assert [module for module, target, _ in imports() if target in RIVALS] == []


def test_importing_tenon_leaves_slow_modules_for_their_first_use():
    program = "import sys, tenon; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"scipy", "safetensors", "tenon.mx", "tenon.profiler", *RIVALS}.isdisjoint(loaded)
