"""Each Python compiles these spellings in a way of its own, and the guards must follow all of them."""

import sys
import types

import pytest

import tenon
from tenon.graph import bytecode
from tests.graph.twins import recordings, strict

# Bodies of `f(x, given)` that multiply `x` by `scale`, with the first Python that has their syntax.
READS = {
    "two names at once": ((3, 11), "return x.mul(1) * max(HOLDER, given, key=id).scale"),
    "a store and a load at once": ((3, 11), "y = x; z = given.scale; return y * z"),
    "a swap": ((3, 11), "x, given = given, x; return given * x.scale"),
    "a condition": ((3, 11), "return x * (x if x.ndim else given).scale"),
    "a walrus": ((3, 11), "return x * (found := HOLDER).scale"),
    "a comprehension": ((3, 11), "return x * [held.scale for _ in range(1)][0]"),
    "a comprehension that hides a name": ((3, 11), "return x * [given.scale for given in [given]][0]"),
    "a generator in a built-in": ((3, 11), "return x * tuple(each.scale for each in held.items)[0]"),
    "the first item": ((3, 11), "return x * held.items[0].scale"),
    "the last item": ((3, 11), "return x * held.items[-1].scale"),
    "a slice": ((3, 11), "return x * held.items[:1][0].scale"),
    "an empty key": ((3, 11), "return x * held.table[''].scale"),
    "a default of None": ((3, 11), "return x * getattr(held, 'scale', None)"),
    "a read-only mapping": ((3, 11), "return x * held.proxy[''].scale"),
    "a format": ((3, 11), "return x * int(f'{held.scale:d}')"),
    "a pattern": ((3, 11), "match held:\n    case object(scale=scale): return x * scale"),
    "a handler": ((3, 11), "try: raise KeyError\nexcept KeyError: return x * held.scale"),
    "a class's body, from a closure": ((3, 11), "class Local: scale = held.scale\nreturn x * Local.scale"),
    "a class's body, from an argument": ((3, 11), "class Local: scale = given.scale\nreturn x * Local.scale"),
    "a class's body, from a global": ((3, 11), "class Local: scale = HOLDER.scale\nreturn x * Local.scale"),
    "a type alias": ((3, 12), "type Alias = held.scale\nreturn x * Alias.__value__"),
    "a type alias in a class": ((3, 12), "class Local: type Alias = HOLDER.scale\nreturn x * Local.Alias.__value__"),
    "a template": ((3, 14), "return x * t'{held.scale}'.values[0]"),
    "unpacking in a comprehension": ((3, 15), "return x * [*each for each in [held.items]][0].scale"),
    "a frozendict": ((3, 15), "return x * held.frozen['item'].scale"),
}


def function_of(body, holder):
    """Return `f`, to which `holder` is the global `HOLDER` and the closure's `held`."""
    lines = "".join(f"        {line}\n" for line in body.splitlines())
    namespace = {"__name__": "spelling", "HOLDER": holder}
    exec(f"def make(held):\n    def f(x, given):\n{lines}    return f", namespace)
    return namespace["make"](holder)


@pytest.mark.parametrize("name", [name for name, (first, _) in READS.items() if sys.version_info >= first])
def test_a_changed_value_is_seen(name):
    item = types.SimpleNamespace()
    holder = types.SimpleNamespace(items=[item], table={"": item})
    holder.proxy = types.MappingProxyType(holder.table)
    if sys.version_info >= (3, 15):
        holder.frozen = frozendict(item=item)  # noqa: F821
    compiled = strict(function_of(READS[name][1], holder))
    for scale in (2, 2, 2, 2, 3):  # Guards take another form after the first calls.
        holder.scale = item.scale = scale
        assert compiled(tenon.ones(()), holder).item() == scale


@pytest.mark.parametrize("value", ["held.items[0]", "held.items[-1]", "getattr(held, 'scale', None)"])
def test_a_constant_step_guards_nothing_beside_it(value):
    holder = types.SimpleNamespace(items=[2, 0, 2], scale=2)
    compiled = strict(function_of(f"return x * {value}", holder))
    for holder.calls in range(3):
        holder.items[1] += 1
        assert compiled(tenon.ones(()), holder).item() == 2
    assert recordings(compiled) == 1


class Item:
    scale = 1


@pytest.mark.parametrize(
    "hold", [set, frozenset, lambda items: types.MappingProxyType(dict.fromkeys(items))], ids=["set", "frozen", "proxy"]
)
def test_an_object_in_a_set_or_a_read_only_mapping(hold):
    members = hold([item := Item()])
    compiled = strict(lambda x: x * sum(member.scale for member in members))
    for item.scale in (2, 2, 2, 2, 3):
        assert compiled(tenon.ones(())).item() == item.scale


def test_on_a_newer_python_nothing_is_recorded(monkeypatch):
    monkeypatch.setattr(bytecode, "NEWEST_PYTHON", (3, 10))
    compiled = tenon.compile(tenon.neg)
    with pytest.warns(tenon.CompileWarning, match=r"runs eagerly, because .* CPython up to 3\.10"):
        assert compiled(tenon.ones(())).item() == -1
    assert recordings(compiled) == 0
    with pytest.raises(tenon.CompileError, match=r"CPython up to 3\.10"):
        strict(tenon.neg)(tenon.ones(()))
