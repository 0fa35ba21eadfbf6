"""The suite that races `tenon.quantize` against ONNX Runtime's own quantization of the same model."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import markdown, workloads
from benchmarks.kinds import Inference
from benchmarks.library import torch


@dataclass(frozen=True)
class Quantized(Inference):
    """A forward pass in int8, with a scale for each filter. If it `is_static`, its input is its calibration data."""

    original: str
    """The name of the same workload in float32."""
    is_static: bool
    tolerance = 0.25  # The libraries round at different places. The table gives each one's error.

    def function(self):
        """Return the model: quantized in Tenon, and in PyTorch still to be exported."""
        model = super().function()
        if torch.__name__ != "tenon":
            return model
        return torch.quantize(model, self.tensors()[0] if self.is_static else None)

    def for_onnx_runtime(self, exported):
        """Return the exported model as ONNX Runtime's tools quantize it."""
        from onnxruntime import quantization

        logging.disable(logging.WARNING)  # They report each tensor that they leave in float32.
        settings = {"per_channel": True, "weight_type": quantization.QuantType.QInt8}
        with tempfile.TemporaryDirectory() as folder:
            source, prepared, result = (Path(folder, f"{name}.onnx") for name in ("source", "prepared", "result"))
            source.write_bytes(exported)
            quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
            if self.is_static:
                reader = _Reader([{"input0": self.arrays()[0]}])
                unsigned = quantization.QuantType.QUInt8
                quantization.quantize_static(prepared, result, reader, activation_type=unsigned, **settings)
            else:
                quantization.quantize_dynamic(prepared, result, **settings)
            return result.read_bytes()


class _Reader:
    def __init__(self, batches):
        self._batches = iter(batches)

    def get_next(self):
        return next(self._batches, None)


def _quantized(name, is_static):
    original = next(workload for workload in workloads.MODELS if workload.name == name)
    description = f"{original.description}, {'static' if is_static else 'dynamic'}"
    return Quantized(name.replace("infer", "int8"), description, original.inputs, original.model, name, is_static)


WORKLOADS = [
    *(_quantized(f"{name}-infer-{batch}", True) for name in ("resnet", "mobilenet") for batch in (1, 16)),
    *(_quantized(f"transformer-infer-{batch}", False) for batch in (1, 16)),
    _quantized("lstm-infer", False),
]


def table(race, names, options):
    """Return the times of both libraries, and how far each one's result is from Tenon's in float32."""
    rows, pair = [], ["tenon", "onnxruntime"]
    for name in names:
        workload = next(each for each in WORKLOADS if each.name == name)
        ours, theirs = map(race.run(workload, pair).get, pair)
        exact = race.ask("tenon", "outcome", workload.original)["output"]
        results = (race.ask(contender, "outcome", name)["output"] for contender in pair)
        errors = (f"{np.linalg.norm(result - exact) / np.linalg.norm(exact):.1%}" for result in results)
        times = *map(markdown.duration, (ours, theirs)), markdown.ratio(theirs / ours)
        rows.append([name, workload.description, *times, *errors])
    header = ["Workload", "What", "Tenon compiled", "ONNX Runtime", "Speed-up", "Tenon's error", "ONNX Runtime's"]
    return f"Inference in int8. Errors are relative L2 errors against float32.\n\n{markdown.table(header, rows)}"
