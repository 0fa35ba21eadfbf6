"""The shapes that MXNet's operators give named sizes are the real ones, once numbers take their places."""

import collections

import numpy as np
import pytest

import tenon
import tenon.mx as mx
from tenon.core.abstract import infer
from tenon.core.dims import NotProvableError, collecting_conditions, evaluate, symbol
from tenon.core.spec import Spec
from tests.mx.cases import cases_of, families

N = symbol("n")
ROWS = collections.defaultdict(list)
for _case in (case for family in families() for case in cases_of(family)):
    if "sym" in _case.fronts and not _case.is_refused:
        ROWS[_case.path].append(_case)

# Some of their sizes must be numbers. The checker says so; it never gives a wrong shape.
NEEDING_NUMBERS = {
    "a size becomes the groups or the padding, or is rounded in float32": "UpSampling Deconvolution "
    "contrib.BilinearResize2D",
    "the fields of a record": "contrib.DeformablePSROIPooling contrib.MultiBoxTarget contrib.box_nms",
    "the rank depends on a size": "gather_nd scatter_nd",
    "the length is no polynomial": "linalg.extracttrian linalg.maketrian",
    "keep_ratio asks which side is shorter": "image.resize",
}
EXEMPT = {path for paths in NEEDING_NUMBERS.values() for path in paths.split()}


def outputs(case, *tensors):
    return case.symbol(mx)._evaluate({f"x{position}": x for position, x in enumerate(tensors)}, case.is_training)


def resized(array, old, new):
    return tuple(new if size == old else size for size in array.shape)


def compare(case, old):
    specs = [Spec(resized(array, old, N), getattr(tenon, array.dtype.name)) for array in case.inputs]
    with collecting_conditions() as conditions:
        symbolic = infer(lambda *tensors: outputs(case, *tensors), *specs)
    for n in (old, old + 1, 2 * old + 3):
        if all(condition.holds({"n": n}) for condition in conditions):
            real = outputs(case, *(tenon.tensor(np.resize(array, resized(array, old, n))) for array in case.inputs))
            found = [tuple(evaluate(size, {"n": n}) for size in spec.shape) for spec in symbolic]
            assert found == [x.shape for x in real], f"{case}, with {old} as n = {n}: {symbolic}"


@pytest.mark.parametrize("path", sorted(ROWS.keys() - {"Custom"}))  # Its shapes come from the user's Python.
def test_symbolic_shapes_are_the_real_ones(path):
    for case in ROWS[path][:4]:
        for old in {size for array in case.inputs for size in array.shape} - {0, 1}:
            try:
                compare(case, old)
            except (mx.MXNetError, tenon.TenonError) as error:  # A setting may fix the size.
                if NotProvableError in map(type, (error, error.__context__)) and path not in EXEMPT:
                    raise
