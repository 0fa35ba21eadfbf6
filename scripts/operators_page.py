"""Renders docs/operators.md: every operator in the registry and in `tenon.aten`, with its forms."""

import collections
import inspect
import textwrap

from tenon.aten.vocabulary import EXPOSED, FAMILIES, ROWS
from tenon.ops.registry import OPERATORS

_INTRODUCTION = """\
# Operators

Behaviour is PyTorch 2.13's, but for [these differences](differences.md). `python -m scripts.generate` writes this page
from the registry, and a test holds it current. After a name, **m** marks a method of `Tensor`, **i** an in-place form
(`name_`), and **o** an `out=` form. The [API reference](api.md) has the arguments and a summary of each.
"""

_ATEN = """\
## `tenon.aten`

ATen's own names and argument orders. Here **o** marks `name_out`, which takes its outputs by keyword, as `out=` or
under the names in ATen's schema, and **t** a name that is also at the top of `tenon`, as in PyTorch. An operator that
PyTorch has removed keeps its old signature and result. A `*_backward` operator calls the gradient that autograd calls.
The `cudnn_*`, `miopen_*`, `mkldnn_*`, `thnn_*` and `_nnpack_*` operators compute their mathematics on Tenon's kernels.
"""

# Their docstrings say what they do here, and why.
_DEVICE_BOUND = """
    pin_memory _copy_from to_tensor_list shallow_clone copy_data _add_batch_dim _remove_batch_dim to_mkldnn
    to_mkldnn_backward mkldnn_reshape _mkldnn_transpose mkldnn_reorder_conv2d_weight mkldnn_reorder_conv3d_weight
    _cudnn_rnn miopen_rnn
"""


def render():
    """Return the page."""
    homes = collections.defaultdict(list)
    for operator in OPERATORS.values():
        marks = "m" * operator.is_method + "i" * bool(operator.in_place) + "o" * operator.takes_out
        for home in _homes(operator):
            homes[home] += [_marked(spelling, marks) for spelling in operator.spellings]
    sections = [f"## {home}\n\n{_paragraph(names)}\n" for home, names in sorted(homes.items())]

    families = collections.defaultdict(list)
    for name, family in FAMILIES.items():
        writes = f"{name}_" in ROWS or f"__i{name[2:]}" in ROWS
        marks = "t" * (name in EXPOSED) + "i" * writes + "o" * (f"{name}_out" in ROWS)
        families[family].append(_marked(name, marks))
    sections += [_ATEN, *(f"### {family}\n\n{_paragraph(names)}\n" for family, names in sorted(families.items()))]
    rows = [f"| `{name}` | {' '.join(inspect.getdoc(ROWS[name]).split())} |" for name in _DEVICE_BOUND.split()]
    table = [
        "### Operators with no meaning off their device",
        "",
        "| Name | What it does here |",
        "|---|---|",
        *rows,
        "",
    ]
    return "\n".join([_INTRODUCTION, *sections, *table])


def _homes(operator):
    module = operator.name.rpartition(".")[0]
    homes = ["`tenon`"] * operator.is_function + ["`tenon.nn.functional`"] * operator.is_functional
    if module and module != "Tensor" and not operator.is_functional:
        homes.append(f"`tenon.{module}`")
    return homes or ["`tenon.Tensor` alone"] * operator.is_method


def _marked(name, marks):
    return f"`{name}`\0**{marks}**" if marks else f"`{name}`"


def _paragraph(names):
    ordered = sorted(names, key=lambda name: name.lstrip("`_").lower())
    return textwrap.fill(", ".join(ordered), 120, break_long_words=False).replace("\0", " ")
