"""Renders docs/api.md, the list of public names, from each public module's `__all__`."""

import collections
import importlib.util
import inspect
import textwrap

import tenon
from tenon._late import MODULES

_INTRODUCTION = """\
# API reference

The names on this page are public, as are `tenon.aten`, which [Operators](operators.md) lists, and the layers `EinMix`,
`Rearrange` and `Reduce` in `tenon.einops`. **Everything else is internal, and may change.**

`help(name)` has the rest of each docstring, and any default that is shown as `...`. The Operators page marks which
functions also take `out=`. `python -m scripts.generate` writes this page.
"""

_MXNET = """\
## MXNet's modules

These are in `tenon.mx`, and take the arguments of MXNet 1.9.1. `sym` also has the operators of `nd`, and `random`
the draws of `nd.random`. `img`, `init`, `kv`, `mod` and `viz` are short names, as there. `name` has `NameManager` and
`Prefix`.

| Module | Names |
|---|---|"""

_MXNET_MODULES = """
    autograd callback contrib.onnx executor gluon gluon.contrib.nn gluon.data gluon.data.vision
    gluon.data.vision.transforms gluon.loss gluon.nn gluon.rnn gluon.utils image initializer io kvstore lr_scheduler
    metric model module nd nd.contrib nd.image nd.linalg nd.random nd.sparse onnx operator optimizer profiler
    random recordio sym test_utils visualization
"""

_UNLISTED_MODULES = ("tenon.cuda.amp", "tenon.nn.grad")
"""Public, though no `__all__` leads to them."""


def public_modules():
    """Return `tenon`, the modules that it loads on first use, and in turn each module that an `__all__` lists."""
    found = [tenon, *(getattr(tenon, name) for name in MODULES if importlib.util.find_spec(f"tenon.{name}"))]
    found += map(importlib.import_module, _UNLISTED_MODULES)
    for module in found:
        members = (getattr(module, name) for name in module.__all__)
        found += dict.fromkeys(member for member in members if inspect.ismodule(member) and member not in found)
    return sorted(found, key=lambda module: module.__name__)


def render():
    """Return the page."""
    sections = [_module_section(module) for module in public_modules() if module is not tenon.aten]
    sections.insert(1, _tensor_section())
    return "\n".join([_INTRODUCTION, *sections, _mxnet_section()])


def _module_section(module):
    spellings, constants = collections.defaultdict(list), []
    for name in _sorted(module.__all__):
        value = getattr(module, name)
        if callable(value):
            spellings[value].append(name)
        elif not inspect.ismodule(value):
            constants.append(name)
    rows = [_row(names, value) for value, names in spellings.items()]
    note = [textwrap.fill(f"Constants: {_listed(constants)}.", 120), ""] if constants else []
    table = ["| Name | Summary |", "|---|---|", *rows, ""] if rows else []
    return "\n".join([f"## `{module.__name__}`", "", *note, *table])


def _tensor_section():
    members = {name: value for name, value in inspect.getmembers(tenon.Tensor) if not name.startswith("_")}
    shared = [name for name in members if name in tenon.__all__ and members[name] is getattr(tenon, name)]
    in_place = [name for name in members if name.endswith("_") and name[:-1] in shared]
    own = [name for name in members if name not in {*shared, *in_place}]
    lines = ["## `tenon.Tensor`", "", textwrap.fill(f"These functions are also methods: {_listed(shared)}.", 120), ""]
    lines += [textwrap.fill(f"Their in-place forms: {_listed(in_place)}.", 120), "", "| Name | Summary |", "|---|---|"]
    return "\n".join([*lines, *(_row([name], members[name], is_method=True) for name in own), ""])


def _mxnet_section():
    names = {title: _mxnet_names(title) for title in _MXNET_MODULES.split()}
    names["sym"] -= names["nd"]
    return "\n".join([_MXNET, *(f"| `{title}` | {_listed(_sorted(each))} |" for title, each in names.items()), ""])


def _mxnet_names(title):
    path = title.replace("nd", "ndarray", 1) if title.partition(".")[0] == "nd" else title.replace("sym", "symbol")
    module = importlib.import_module(f"tenon.mx.{path}")
    own = (name for name, value in vars(module).items() if getattr(value, "__module__", "").startswith("tenon.mx"))
    return {name for name in getattr(module, "__all__", own) if not name.startswith("_")}


def _row(names, value, is_method=False):
    also = f" Also {_listed(names[1:])}." if names[1:] else ""
    return f"| **`{names[0]}`**{_parameters(value, is_method)} | {_summary(value)}{also} |"


def _parameters(value, is_method):
    """Return the parameters with their defaults, or nothing for a value whose call is not Tenon's own code."""
    function = value.__init__ if inspect.isclass(value) else value
    if not inspect.isfunction(function) or not inspect.unwrap(function).__module__.startswith("tenon"):
        return ""
    parameters = list(inspect.signature(function).parameters.values())[is_method or inspect.isclass(value) :]
    bare = [each.replace(annotation=each.empty, default=_default(each)) for each in parameters]
    return f"`{inspect.Signature(bare)}`"


class _Spelled(str):
    __repr__ = str.__str__


def _default(parameter):
    """Return a default that prints the same in every process."""
    default = parameter.default
    is_literal = type(default) in (type(None), bool, int, float, str, tuple, tenon.dtype)
    return default if is_literal or default is parameter.empty else _Spelled("...")


def _sorted(names):
    return sorted(names, key=lambda name: (name.lower(), name))


def _listed(names):
    return ", ".join(f"`{name}`" for name in names)


def _summary(value):
    first_paragraph = (inspect.getdoc(value) or "").split("\n\n")[0]
    return " ".join(first_paragraph.split()).replace("|", "\\|")
