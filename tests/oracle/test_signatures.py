"""Compares the names, order and defaults of Tenon's parameters with those of live PyTorch. `make oracle` runs it."""

import functools
import inspect
import warnings

import pytest
import torch

import tenon
from tenon.aten.vocabulary import ROWS
from tests.ops import cases, outcomes

NAMESPACES = ("nn", "nn.functional", "nn.init", "nn.utils", "nn.utils.rnn", "nn.Module", "optim", "optim.lr_scheduler")
NAMESPACES += ("optim.swa_utils", "distributions", "autograd.functional")

DEPRECATED = {"nn.Hardtanh": {"min_value", "max_value"}}
"""Parameters that PyTorch warns of, and Tenon goes without."""

EMPTY = inspect.Parameter.empty


def resolve(library, path):
    return functools.reduce(getattr, path.split("."), library)


def written_in_python():
    """Yield the path of each function, constructor and `forward` that both libraries have."""
    for namespace in NAMESPACES:
        for name in dir(resolve(tenon, namespace)):
            theirs = None if name.startswith("_") else getattr(resolve(torch, namespace), name, None)
            if inspect.isfunction(theirs) or (inspect.isclass(theirs) and inspect.isfunction(theirs.__init__)):
                yield f"{namespace}.{name}"
                if hasattr(theirs, "forward"):
                    yield f"{namespace}.{name}.forward"


def positional(parameters):
    return [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]


def plain(default):
    """Return a default in a form that is equal across the libraries, and for `2` and `(2, 2)`."""
    if isinstance(default, tuple | list):
        return plain(default[0]) if len(set(default)) == 1 else tuple(default) or None
    return getattr(default, "__name__", default)


@pytest.mark.parametrize("path", list(written_in_python()))
def test_python_signatures(path):
    theirs, ours = (inspect.signature(resolve(library, path)).parameters for library in (torch, tenon))
    kinds = {each.kind for each in ours.values()}
    for name, parameter in theirs.items():
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if is_variadic or name == "self" or name in DEPRECATED.get(path, ()):
            continue
        if name not in ours:
            assert name.startswith("_") or name == "out" or parameter.VAR_KEYWORD in kinds, f"{name} is missing"
            continue
        if name in positional(theirs):
            assert positional(ours).index(name) == positional(theirs).index(name), f"{name} is out of place"
        if parameter.default is not EMPTY:
            assert plain(ours[name].default) == plain(parameter.default), f"{name} has another default"


def aten_calls():
    """Yield the rows of the tables that call an ATen operator directly, and that PyTorch accepts."""
    for family in cases.families():
        for case in cases.table(family):
            is_direct = case.name.startswith("aten.") and case.custom is None and case.stand_in is None
            if is_direct and outcomes.is_accepted(case):
                yield case


ATEN_CALLS = list(aten_calls())


def by_keyword(schema, args, kwargs):
    """Return the arguments under the schema's names, with its defaults written out."""
    defaults = {each.name: each.default_value for each in schema.arguments if each.has_default_value()}
    # A schema holds dtypes and layouts as bare numbers.
    spelled = {name: value for name, value in defaults.items() if name not in ("dtype", "layout", "memory_format")}
    return spelled | dict(zip((each.name for each in schema.arguments), args, strict=False)) | kwargs


def overload_of(case):
    """Return the schema of the first overload that takes the row's arguments."""
    packet = cases.find(torch, case.name)
    for name in packet.overloads():
        overload = getattr(packet, name)
        args, kwargs = case.arguments(torch, *case.inputs(torch))
        try:
            with warnings.catch_warnings(action="ignore"):
                overload(*args, **kwargs)
        except (RuntimeError, TypeError):
            continue
        return overload._schema
    raise AssertionError("no overload takes these arguments")


@pytest.mark.parametrize("case", ATEN_CALLS, ids=str)
def test_aten_takes_the_schemas_names_and_defaults(case):
    function, schema, results = cases.find(tenon, case.name), overload_of(case), []
    for is_by_keyword in (False, True):
        args, kwargs = case.arguments(tenon, *case.inputs(tenon))
        tenon.manual_seed(0)
        result = function(**by_keyword(schema, args, kwargs)) if is_by_keyword else function(*args, **kwargs)
        results.append(repr([outcomes.encode(tenon, leaf) for leaf in outcomes.leaves(tenon, result)]))
    assert results[0] == results[1]


@pytest.mark.parametrize("case", [case for case in ATEN_CALLS if f"{case.name[5:]}_out" in ROWS], ids=str)
def test_out_forms_take_the_schemas_output_names(case):
    results = outcomes.expected(case)["results"]
    for schema in cases.find(torch, case.name)._schemas.values():
        names = [each.name for each in schema.arguments if each.is_out]
        if len(names) == len(results):
            targets = [tenon.ones(0, dtype=getattr(tenon, dtype)) for dtype, _, _ in results]
            args, kwargs = case.arguments(tenon, *case.inputs(tenon))
            cases.find(tenon, f"{case.name}_out")(*args, **kwargs, **dict(zip(names, targets, strict=True)))
            assert [list(target.shape) for target in targets] == [shape for _, shape, _ in results]
