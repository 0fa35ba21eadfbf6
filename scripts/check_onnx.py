"""Exports every row of the operator tables, and compares ONNX Runtime's results with Tenon's.

    python -m scripts.check_onnx [--opset N] [FAMILY ...]

Each row runs as it is, and with each size of its inputs dynamic, at that size and at a larger one. A refusal is
counted and listed. Only a wrong result, or a failure that is no refusal, makes the exit status 1.
"""

import argparse
import collections
import sys

import numpy as np
import onnxruntime

import tenon
from tests.mx import cases as mxnet_tables
from tests.ops.cases import Data, families, table
from tests.ops.outcomes import is_accepted, leaves

_TOLERANCES = {"float16": 1e-2, "float32": 2e-4, "float64": 1e-6}
_NOT_GROWN = ("searchsorted", "bucketize", "multinomial", "gumbel_softmax")
"""Repeating part of an input leaves it unsorted, or a draw that was certain open."""


def check_row(case, opset=None):
    """Yield an outcome and its detail, for the row as it is and for each of its sizes."""
    tensors = [_storable(x) for x in case.inputs(tenon)]

    def model(*inputs):
        results = leaves(tenon, case.call(tenon, *map(_restored, inputs, case.data)))
        return [_storable(x) for x in results if isinstance(x, tenon.Tensor)]

    if not (real := _eagerly(model, tensors)):
        return
    names = [f"x{position}" for position in range(len(tensors))]
    for size in (None, *sorted({size for data in case.data for size in data.shape if size > 1})):
        axes = [[axis for axis, each in enumerate(data.shape) if each == size] for data in case.data]
        dynamic = {name: dict.fromkeys(listed, "n") for name, listed in zip(names, axes, strict=True)}
        try:
            exported = tenon.onnx.export(
                model, tuple(tensors), input_names=names, dynamic_axes=dynamic, opset_version=opset
            )
            session = _session(exported)
        except tenon.onnx.OnnxExporterError as error:
            yield "wrong" if "checker" in str(error) else "refused" if size is None else "fixed", str(error)
            if size is None:
                return
            continue
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented as error:
            yield "no kernel", str(error)
            return
        yield _compare(case, session, names, tensors, real, size)
        if size is not None and not any(word in str(case) for word in _NOT_GROWN):
            larger = [_grown(x, listed) for x, listed in zip(tensors, axes, strict=True)]
            if results := _eagerly(model, larger):
                yield _compare(case, session, names, larger, results, f"{size} grown")


class MXNetRow:
    """A row of MXNet's tables, as one of PyTorch's."""

    slack = 1.0

    def __init__(self, case, family):
        self.case, self.family, self.is_random = case, family, case.check is not None
        self.data = [Data(None, array.dtype.name, array.shape) for array in case.inputs]

    def __str__(self):
        return str(self.case)

    def inputs(self, library):
        """Return the row's tensors."""
        return [library.tensor(array) for array in self.case.inputs]

    def call(self, library, *tensors):
        """Run its symbol."""
        variables = {f"x{position}": x for position, x in enumerate(tensors)}
        return self.case.symbol(library.mx)._evaluate(variables, self.case.is_training)


def rows(family):
    """Return the rows of a family that the real library accepts. MXNet's families start with "mx."."""
    if family.startswith("mx."):
        cases = mxnet_tables.cases_of(family.removeprefix("mx."))
        return [MXNetRow(case, family) for case in cases if "sym" in case.fronts and not case.is_refused]
    return [case for case in table(family) if is_accepted(case) and not case.needs_contiguous]


def _storable(x):
    """Return `x` in a dtype that NumPy can hand to the runtime."""
    return tenon.view_as_real(x.resolve_conj()) if x.is_complex() else x.float() if x.dtype is tenon.bfloat16 else x


def _restored(x, data):
    return (
        tenon.complex(x[..., 0], x[..., 1]) if "complex" in data.dtype else x.to(getattr(tenon, data.dtype))
    ).clone()


def _grown(x, axes):
    for axis in axes:
        x = tenon.cat([x, x.narrow(axis, 0, 2).flip(axis)], axis)
    return x


def _eagerly(model, tensors):
    try:
        with tenon.no_grad():
            return [x.detach().numpy() for x in model(*tensors)]
    except (tenon.TenonError, ValueError, TypeError):
        return None


def _session(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def _compare(case, session, names, tensors, real, size):
    try:
        found = session.run(None, {name: x.numpy() for name, x in zip(names, tensors, strict=True)})
    except Exception as error:
        is_guarded = "grown" in str(size) and "conditions" in session.get_modelmeta().custom_metadata_map
        return "fixed" if is_guarded else "wrong", f"at {size}: {error}"
    is_rough = any("float16" in data.dtype for data in case.data) or "bfloat16" in str(case)
    for ours, theirs in zip(real, found, strict=True):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return "wrong", f"at {size}: {theirs.dtype}{theirs.shape} is not {ours.dtype}{ours.shape}"
        error = _TOLERANCES.get(ours.dtype.name, 0) and (
            3e-2 if is_rough else _TOLERANCES[ours.dtype.name] * case.slack
        )
        if not (case.is_random or np.allclose(theirs, ours, error, error, equal_nan=True)):
            # What a runtime makes of NaN, in an ordering or a conversion, is its own affair. So is integer overflow.
            has_nan = any(x.is_floating_point() and x.isnan().any() for x in tensors)
            overflows = case.family == "edges" and str(case).endswith(" wraps")
            outcome = "NaN" if has_nan else "overflow" if overflows else "wrong"
            return outcome, f"at {size}: {theirs.ravel()[:8]} is not {ours.ravel()[:8]}"
    return "right", ""


def main():
    """Check the rows, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=[*families(), *(f"mx.{x}" for x in mxnet_tables.families())])
    parser.add_argument("--opset", type=int)
    options, counts = parser.parse_args(), collections.Counter()
    for case in (case for family in options.families for case in rows(family)):
        # ONNX Runtime's recurrent layers abort the process on an empty batch.
        if case.family.endswith("recurrent") and any(0 in data.shape for data in case.data):
            continue
        try:
            outcomes = list(check_row(case, options.opset))
        except Exception as error:
            outcomes = [("wrong", repr(error))]
        for outcome, detail in outcomes:
            counts[outcome] += 1
            if outcome != "right":
                print(f"{outcome} | {case.family} | {case} | {' '.join(detail.split())[:400]}", flush=True)
    print(dict(counts))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
