"""Rewrites the files that follow from the operator registry and the public names.

    python -m scripts.generate

Run it after adding, renaming or removing an operator or a layer, or changing a public signature or docstring.
"""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
GATHERED = ("src/tenon/_operators.py", "src/tenon/nn/_operators.py", "src/tenon/nn/_layers.py")


def import_operators():
    """Import every module of operators, so that the registry is whole, and return them."""
    return _modules("tenon.ops")


def gathered():
    """Return the text of the modules that gather public names, by path."""
    from scripts import exports
    from tenon.nn import Module

    texts = exports.top_level(import_operators()), exports.functional(), exports.layers(_modules("tenon.nn"), Module)
    return dict(zip(GATHERED, texts, strict=True))


def described():
    """Return the text of the files that describe the public names, by path."""
    from scripts import api_reference, operators_page, typed_methods

    import_operators()
    renderers = {
        "src/tenon/core/methods.py": typed_methods,
        "docs/api.md": api_reference,
        "docs/operators.md": operators_page,
    }
    return {path: renderer.render() for path, renderer in renderers.items()}


def _modules(package):
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    return [importlib.import_module(module.name) for module in found]


def _write(files):
    for path, text in files.items():
        (ROOT / path).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:] == ["described"]:
        _write(described())
    else:
        _write(dict.fromkeys(GATHERED, "__all__ = []\n"))  # The old ones may import names that are gone.
        _write(gathered())
        sys.exit(subprocess.call([sys.executable, "-m", "scripts.generate", "described"], cwd=ROOT))
