"""What a row does on either library, in a form that can be stored and compared.

A tensor is stored as `[dtype, shape, elements]`, and a Python result as `["python", [], value]`.
"""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from tests.ops.cases import Case

EXPECTED = Path(__file__).parent / "expected"

# For each dtype, the digits to store and the error to allow: relative, or absolute for values below 1.
_PRECISION = {
    "bfloat16": (4, 2e-2),
    "float16": (5, 3e-3),
    "float32": (7, 2e-5),
    "complex64": (7, 2e-5),
    "float64": (13, 1e-10),
    "complex128": (13, 1e-10),
}


@functools.cache
def _recorded(family: str) -> dict[str, Any]:
    path = EXPECTED / f"{family}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def expected(case: Case) -> dict[str, Any]:
    """Return what PyTorch did: an `error`, or `results`, `shared`, `changed` and `gradients`."""
    outcome = _recorded(case.family).get(str(case))
    if outcome is None:
        raise LookupError(f"no record of {str(case)!r}: run `python scripts/record_expected.py {case.family}`")
    return outcome


def is_accepted(case: Case) -> bool:
    return "results" in _recorded(case.family).get(str(case), {})


def leaves(library: Any, result: Any) -> list[Any]:
    """Return the tensors in a result, or the result itself if it is a Python value."""
    if isinstance(result, tuple | list) and any(isinstance(part, library.Tensor) for part in result):
        return [leaf for part in result for leaf in leaves(library, part)]
    return [result]


def encode(library: Any, value: Any) -> list[Any]:
    if not isinstance(value, library.Tensor):
        return ["python", [], json.loads(json.dumps(value))]
    dtype = str(value.dtype).rpartition(".")[2]
    elements = value.detach().flatten().tolist()
    if value.dtype.is_complex:
        elements = [part for element in elements for part in (element.real, element.imag)]
    if dtype in _PRECISION:
        elements = [float(f"{element:.{_PRECISION[dtype][0]}g}") for element in elements]
    return [dtype, list(value.shape), elements]


def results(library: Any, case: Case, result: Any) -> list[Any]:
    encoded = [encode(library, leaf) for leaf in leaves(library, result)]
    return [[dtype, shape, None] for dtype, shape, _ in encoded] if case.is_random else encoded


def observe(library: Any, case: Case, tensors: list[Any], call: Any = None) -> dict[str, Any]:
    """Run a row, or `call` in its place. Return its results, which share an input's memory, and the changed inputs."""
    before = [encode(library, tensor) for tensor in tensors]
    result = case.call(library, *tensors) if call is None else call(*tensors)
    outcome = {"results": results(library, case, result)}
    found = enumerate(leaves(library, result))
    if shared := [position for position, leaf in found if any(_overlap(library, leaf, each) for each in tensors)]:
        outcome["shared"] = shared
    after = [encode(library, tensor) for tensor in tensors]
    changed = {str(at): new for at, (old, new) in enumerate(zip(before, after, strict=True)) if str(old) != str(new)}
    if changed and not case.is_random:
        outcome["changed"] = changed
    return outcome


def gradients(library: Any, case: Case, order: int, call: Any = None) -> list[Any] | None:
    """Return the first or second gradient of a fixed weighting of the results, or None if they have no history."""
    call = call or functools.partial(case.call, library)
    tensors = case.inputs(library)
    sources = [
        tensor.requires_grad_() for tensor, data in zip(tensors, case.data, strict=True) if data.is_differentiable
    ]
    # Clones, since an operator may write to its input, and a leaf would refuse that.
    outputs = leaves(library, call(*(tensor.clone() for tensor in tensors)))
    for step in range(order):
        outputs = [output for output in outputs if isinstance(output, library.Tensor) and output.requires_grad]
        if not outputs and step == 0:
            return None
        found = [None] * len(sources)
        if outputs:
            weights = [_weights(library, output, step + position) for position, output in enumerate(outputs)]
            found = library.autograd.grad(outputs, sources, weights, create_graph=step + 1 < order, allow_unused=True)
        outputs = [library.zeros_like(x) if grad is None else grad for x, grad in zip(sources, found, strict=True)]
    return [encode(library, output) for output in outputs]


def record(library: Any, case: Case) -> dict[str, Any]:
    """Return all that an oracle does with a row: `observe`'s outcome with the `gradients` it has, or an `error`."""
    try:
        outcome = observe(library, case, case.inputs(library))
    except (RuntimeError, ValueError, TypeError, IndexError, OverflowError, AssertionError) as error:
        if case.is_refused is False:
            raise AssertionError(f"{library.__name__} refuses {str(case)!r}: {error}") from None
        return {"error": next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")}
    assert not case.is_refused, f"{library.__name__} accepts {str(case)!r}"
    if any(data.is_differentiable for data in case.data):
        outcome["gradients"] = []
        for order in range(1, case.orders + 1):
            try:
                found = gradients(library, case, order)
            except RuntimeError:  # The oracle has no derivative of this order.
                break
            outcome["gradients"].append(found)
            if found is None:
                break
    return outcome


def assert_same(actual: list[Any], wanted: list[Any], slack: float = 1.0) -> None:
    """Compare two lists of encoded values: dtypes and shapes exactly, and elements within their dtype's tolerance."""
    assert [each[:2] for each in actual] == [each[:2] for each in wanted]
    for (dtype, _, elements), (_, _, reference) in zip(actual, wanted, strict=True):
        if dtype in _PRECISION and reference is not None:
            tolerance = _PRECISION[dtype][1] * slack
            if not _are_close(elements, reference, tolerance):
                np.testing.assert_allclose(elements, reference, rtol=tolerance, atol=tolerance)
        else:
            assert elements == reference


def assert_outcome(case: Case, outcome: dict[str, Any], wanted: dict[str, Any] | None = None) -> None:
    """Compare what `observe` returned with the record: the results, and what happened to the inputs."""
    wanted = wanted or expected(case)
    assert_same(outcome["results"], wanted["results"], case.slack)
    changed, wanted_changed = outcome.get("changed", {}), wanted.get("changed", {})
    assert changed.keys() == wanted_changed.keys()
    assert_same(list(changed.values()), list(wanted_changed.values()), case.slack)


def _are_close(elements: list[float], reference: list[float], tolerance: float) -> bool:
    """Accept the usual case at once. NumPy's check, which is slow to start, judges NaN and infinity, and explains."""
    pairs = zip(elements, reference, strict=True)
    return all(abs(found - wanted) < tolerance * (1 + abs(wanted)) for found, wanted in pairs)


def _weights(library: Any, output: Any, phase: int) -> Any:
    angles = np.arange(output.numel()).reshape(tuple(output.shape)) * 2.0 + phase
    weights = np.exp(1j * angles) if output.dtype.is_complex else np.cos(angles)
    return library.tensor(np.asarray(weights)).to(output.dtype)


def _overlap(library: Any, result: Any, tensor: Any) -> bool:
    if not isinstance(result, library.Tensor) or library.bfloat16 in (result.dtype, tensor.dtype):
        return False  # PyTorch cannot hand bfloat16 to NumPy.
    return result.dtype == tensor.dtype and np.shares_memory(result.numpy(force=True), tensor.numpy(force=True))
