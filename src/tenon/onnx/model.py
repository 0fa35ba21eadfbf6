"""Names the steps and values, and makes of them a checked `ModelProto` and its files."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tenon.core.dims import Condition
from tenon.core.errors import ArgumentError
from tenon.formats.atomic import replacing
from tenon.onnx.errors import OnnxExporterError
from tenon.onnx.steps import Step, Value, element_type, needed_by

_LARGEST_MESSAGE = 2**31 - 2**26
"""Protocol buffers stop at 2 GiB, and the graph itself needs some room."""
_LARGEST_INLINE = 1 << 13
_PAGE = 4096


class Port(NamedTuple):
    """An input or an output of the graph. A size is a number or a name."""

    name: str
    value: Value
    shape: Sequence[int | str]


class Assembly:
    """A model that has passed ONNX's checker. Its large weights are kept aside until it is written."""

    def __init__(
        self,
        steps: Sequence[Step],
        inputs: Sequence[Port],
        outputs: Sequence[Port],
        opset: int,
        conditions: Sequence[Condition],
    ) -> None:
        steps, sources = needed_by([port.value for port in outputs], steps)
        if refusal := next((value.refusal for value in sources if value.refusal), None):
            raise OnnxExporterError(refusal)
        self.conditions = conditions
        self._names = {port.value: port.name for port in (*inputs, *outputs)}
        self._taken = dict.fromkeys(self._names.values(), 0)
        # The user's names come first, so that a folded constant never takes one.
        constants = sorted((value for value in sources if value.array), key=lambda value: value.name is None)
        self._arrays = {self._name(value, value.name or "constant"): value.array() for value in constants}  # type: ignore[misc]

        nodes = list(map(self._node, steps))
        graph = helper.make_graph(nodes, "main", list(map(_info, inputs)), list(map(_info, outputs)))
        opsets = [helper.make_opsetid("", opset)]
        self._model = helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="tenon",
            producer_version=sys.modules["tenon"].__version__,
        )
        if conditions:
            helper.set_model_props(self._model, {"conditions": " and ".join(map(str, conditions))})
        self._check()

    def write(self, target: Any, is_external: bool | None = None, lists_weights: bool = False) -> Any:
        """Write the model to a path or a file, if there is one, and return it."""
        model, chunks, offset = self._model, list[Any](), 0
        is_path = isinstance(target, str | os.PathLike)
        if is_external is None:
            is_external = target is not None and sum(x.nbytes for x in self._arrays.values()) > _LARGEST_MESSAGE
        elif not is_external and sum(x.nbytes for x in self._arrays.values()) > _LARGEST_MESSAGE:
            raise ArgumentError("the weights exceed the 2 GiB of one ONNX file, so external_data cannot be False")
        if is_external and not is_path:
            raise ArgumentError("weights that are stored beside the model (external_data) need a path")
        for name, array in self._arrays.items():
            if is_external and array.nbytes > _LARGEST_INLINE:
                model.graph.initializer.append(_reference(name, array, f"{os.path.basename(target)}.data", offset))
                chunks += [array, bytes(-array.nbytes % _PAGE)]
                offset += array.nbytes + len(chunks[-1])
            else:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
            if lists_weights:
                model.graph.input.append(_array_info(name, array))
        with contextlib.ExitStack() as drafts:  # Neither file takes its place until both are written.
            if target is not None:
                (drafts.enter_context(replacing(target)) if is_path else target).write(model.SerializeToString())
            if chunks:
                data = drafts.enter_context(replacing(f"{os.fspath(target)}.data"))
                data.writelines(x if isinstance(x, bytes) else x.tobytes() for x in chunks)
        return model

    def _check(self) -> None:
        """Check a copy in which the large weights are inputs, which costs nothing however large they are."""
        light = onnx.ModelProto()
        light.CopyFrom(self._model)
        for name, array in self._arrays.items():
            if array.nbytes > _LARGEST_INLINE:
                light.graph.input.append(_array_info(name, array))
            else:
                light.graph.initializer.append(numpy_helper.from_array(array, name))
        try:
            onnx.checker.check_model(light, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise OnnxExporterError(f"ONNX's checker refuses the graph: {str(error).strip()}") from None

    def _free(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._taken[wanted] += 1
            name = f"{wanted}_{self._taken[wanted]}"
        self._taken[name] = 0
        return name

    def _name(self, value: Value, wanted: str) -> str:
        if value not in self._names:
            self._names[value] = self._free(wanted)
        return self._names[value]

    def _node(self, step: Step) -> Any:
        name = self._free(f"{step.scope}/{step.operator}" if step.scope else step.operator)
        inputs = ["" if value is None else self._names[value] for value in step.inputs]
        outputs = [self._name(value, f"{name}_output") for value in step.outputs]
        return helper.make_node(step.operator, inputs, outputs, name, **step.attributes)


def _info(port: Port) -> Any:
    return helper.make_tensor_value_info(port.name, element_type(port.value.dtype), port.shape)


def _array_info(name: str, array: np.ndarray) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _reference(name: str, array: np.ndarray, location: str, offset: int) -> Any:
    """Return an initializer whose bytes lie in the file `location`."""
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", array.nbytes)):
        tensor.external_data.add(key=key, value=str(value))
    return tensor
