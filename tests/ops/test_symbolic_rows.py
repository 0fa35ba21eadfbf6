"""For every operator, the shape that it gives named sizes is the real one, once numbers take their places.

In each row of the tables, each size of the inputs in turn becomes a name, or else a multiple of one. Where the row's
other arguments fix that size, they become the name too. The row then runs on real tensors at other, seeded sizes.
"""

import collections
import functools
import random

import numpy as np
import pytest

import tenon
from scripts import generate
from tenon.core.abstract import infer
from tenon.core.dims import NotProvableError, collecting_conditions, evaluate, symbol
from tenon.core.spec import Spec
from tenon.ops.registry import OPERATORS
from tests.ops.cases import _substitute, families, find, table
from tests.ops.outcomes import expected, is_accepted, leaves

generate.import_operators()
ROWS = collections.defaultdict(list)
for _case in (case for family in families() for case in table(family) if is_accepted(case)):
    ROWS[_case.name].append(_case)

ATEN = {name for name in ROWS if name.startswith("aten.")}
N = symbol("n")
ROWS_TRIED = 16

# Some or all of their sizes must be numbers. The checker says so; it never gives a wrong shape.
NEEDING_NUMBERS = {
    "the number of results depends on a size": "chunk histogramdd split split_copy unbind unbind_copy unsafe_chunk "
    "unsafe_split",
    "the shape follows from other things than shapes": "from_dlpack from_numpy frombuffer new_tensor range",
    "the length is no polynomial": "tril_indices triu_indices",
    "a complex one steps in Python": "lstm",
}
EXEMPT = {name for names in NEEDING_NUMBERS.values() for name in names.split()}


def run(case, old, new, in_arguments, *tensors):
    """Return the row's resulting tensors. `in_arguments`, each int argument that was `old` is `new`."""
    args, kwargs = case.arguments(tenon, *tensors)
    if in_arguments:
        args, kwargs = _substitute((args, kwargs), int, lambda x: new if type(x) is int and x == old else x)
    result = case.custom(tenon, *args, **kwargs) if case.custom else find(tenon, case.name)(*args, **kwargs)
    return [leaf for leaf in leaves(tenon, result) if isinstance(leaf, tenon.Tensor)]


def forward_and_back(case, old, new, in_arguments, *tensors):
    """Return what `run` does, having checked that any gradients have their inputs' shapes."""
    if not (expected(case).get("gradients") or [None])[0]:
        return run(case, old, new, in_arguments, *tensors)
    with tenon.enable_grad():
        sources = [x.requires_grad_() for x, data in zip(tensors, case.data, strict=True) if data.is_differentiable]
        results = run(case, old, new, in_arguments, *map(tenon.clone, tensors))
    tracked = [result for result in results if result.requires_grad]
    grads = tenon.autograd.grad(tracked, sources, list(map(tenon.ones_like, tracked)), allow_unused=True)
    assert all(grad is None or grad.shape == source.shape for grad, source in zip(grads, sources, strict=True))
    return results


def specs(case, old, new):
    shapes = (tuple(new if size == old else size for size in data.shape) for data in case.data)
    return [Spec(shape, getattr(tenon, data.dtype)) for shape, data in zip(shapes, case.data, strict=True)]


def real_specs(case, old, new, in_arguments):
    """Return what the row really gives at the size `new`, or None if it is refused."""
    pairs = zip(case.arrays(), specs(case, old, new), strict=True)
    noise = np.random.RandomState(0).uniform
    arrays = [(np.resize(array, spec.shape), spec.dtype) for array, spec in pairs]
    for repair in (lambda x: x, lambda x: x * noise(0.9, 1.1, x.shape) * 0.01 + np.eye(*x.shape[-2:])):
        # Repeated elements make a matrix singular, so try one near the identity too.
        tensors = [
            tenon.tensor(repair(x) if x.ndim > 1 and x.dtype.kind in "fc" else x).to(dtype) for x, dtype in arrays
        ]
        try:
            return [result._spec for result in run(case, old, new, in_arguments, *tensors)]
        except tenon.TenonError:
            continue
    return None


def check_size(case, old, size, in_arguments):
    """Put the symbolic `size` in place of `old`, and return at how many other sizes the shapes were compared."""
    with collecting_conditions() as conditions:
        symbolic = infer(functools.partial(forward_and_back, case, old, size, in_arguments), *specs(case, old, size))
    compared = 0
    for n in (old, 2 * old, *random.Random(str(case)).sample(range(1, 13), 2)) if size is N else (1, 2, 3):
        if all(condition.holds({"n": n}) for condition in conditions):
            real = real_specs(case, old, new := evaluate(size, {"n": n}), in_arguments)
            found = [Spec(tuple(evaluate(each, {"n": n}) for each in shape), dtype) for shape, dtype in symbolic]
            if real is not None and found != real:
                pytest.fail(f"{case}, with {old} as {size} at n = {n}: {symbolic} is not {real}")
            compared += bool(real) and new != old
    return compared


def sizes_of(case):
    numbers = [size for data in case.data for size in data.shape]
    if max(numbers, default=0) < 2:
        _substitute((case.args, case.kwargs), int, numbers.append)
    return sorted({size for size in numbers if 1 < size < 50})


def is_shaped(case):
    return not case.reads_values and any(dtype != "python" for dtype, _, _ in expected(case)["results"])


@pytest.mark.parametrize("name", sorted(name for name in {*OPERATORS, *ATEN} if any(map(is_shaped, ROWS[name]))))
def test_symbolic_shapes_are_the_real_ones(name):
    compared, cases = 0, [case for case in ROWS[name] if is_shaped(case) and sizes_of(case)]
    for case in cases[:ROWS_TRIED]:
        for old in sizes_of(case):
            is_input = any(old in data.shape for data in case.data)
            for size, in_arguments in [(N, False), (old * N, False)] * is_input + [(N, True)]:
                try:
                    compared += check_size(case, old, size, in_arguments)
                    break
                except (tenon.TenonError, TypeError, ValueError, IndexError, KeyError) as error:
                    # Another argument may fix the size. And the int that was replaced may have been no size at all.
                    is_mismatch = isinstance(error, tenon.TenonError) and not isinstance(error, NotProvableError)
                    if not (is_mismatch or in_arguments or name.removeprefix("aten.") in EXEMPT):
                        raise
    assert compared or name in EXEMPT | ATEN  # ATen's one row may fix every size, and it only calls these operators.
