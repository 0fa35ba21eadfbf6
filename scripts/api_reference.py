"""Renders docs/api.md, the list of public names, from each public module's `__all__`."""

import collections
import importlib.util
import inspect
import textwrap

import tenon
from tenon._late import MODULES

_INTRODUCTION = """\
# API

These names are public, and everything else may change. They take PyTorch's arguments; `help(name)` has the details.
[operators.md](operators.md) lists `tenon.aten`.
`python -m scripts.generate` generates this page.
"""


def public_modules():
    """Return `tenon`, the modules that it loads on first use, and in turn each module that an `__all__` lists."""
    found = [tenon, *(getattr(tenon, name) for name in MODULES if importlib.util.find_spec(f"tenon.{name}"))]
    for module in found:
        members = (getattr(module, name) for name in module.__all__)
        found += dict.fromkeys(member for member in members if inspect.ismodule(member) and member not in found)
    return sorted(found, key=lambda module: module.__name__)


def render():
    """Return the page."""
    sections = [_module_section(module) for module in public_modules() if module is not tenon.aten]
    sections.insert(1, _tensor_section())
    return "\n".join([_INTRODUCTION, *sections])


def _module_section(module):
    spellings, constants = collections.defaultdict(list), []
    for name in sorted(module.__all__, key=lambda name: (name.lower(), name)):
        value = getattr(module, name)
        if callable(value):
            spellings[value].append(name)
        elif not inspect.ismodule(value):
            constants.append(name)
    rows = [f"| {_listed(names)} | {_summary(value)} |" for value, names in spellings.items()]
    note = [textwrap.fill(f"Constants: {_listed(constants)}.", 120), ""] if constants else []
    return "\n".join([f"## `{module.__name__}`", "", *note, "| Name | Summary |", "|---|---|", *rows, ""])


def _tensor_section():
    members = {name: value for name, value in inspect.getmembers(tenon.Tensor) if not name.startswith("_")}
    shared = [name for name in members if name in tenon.__all__ and members[name] is getattr(tenon, name)]
    in_place = [name for name in members if name.endswith("_") and name[:-1] in shared]
    own = [name for name in members if name not in {*shared, *in_place}]
    lines = ["## `tenon.Tensor`", "", textwrap.fill(f"These functions are also methods: {_listed(shared)}.", 120), ""]
    lines += [textwrap.fill(f"Their in-place forms: {_listed(in_place)}.", 120), "", "| Name | Summary |", "|---|---|"]
    return "\n".join([*lines, *(f"| `{name}` | {_summary(members[name])} |" for name in own), ""])


def _listed(names):
    return ", ".join(f"`{name}`" for name in names)


def _summary(value):
    first_paragraph = (inspect.getdoc(value) or "").split("\n\n")[0]
    return " ".join(first_paragraph.split()).replace("|", "\\|")
