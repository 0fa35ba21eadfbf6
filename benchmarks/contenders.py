"""The ways to run a workload."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass


def _eager(torch, workload, function):
    return workload.bind(function, workload.tensors())


def _on_arrays(torch, workload, function):
    return workload.bind(function, workload.arrays())


def _tenon_compiled(tenon, workload, function):
    return workload.bind(tenon.compile(function, fullgraph=True, dynamic=bool(workload.free_axes)), workload.tensors())


def _torch_compiled(torch, workload, function):
    torch.compiler.reset()  # Or it would take this workload for the last one with new shapes, and generalise.
    # Freezing lets it fold and pack weights, as Tenon and ONNX Runtime do. With `dynamic=None` it frees only the sizes
    # that it sees change.
    dynamic, options = None if workload.free_axes else False, {"freezing": not workload.needs_grad}
    return workload.bind(torch.compile(function, dynamic=dynamic, options=options), workload.tensors())


def _onnx_runtime(torch, workload, function):
    import onnxruntime

    exported, arguments = io.BytesIO(), tuple(workload.first_arguments())
    names = [f"input{number}" for number in range(len(arguments))]
    free = dict(zip(names, map(list, workload.free_axes), strict=False))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(function, arguments, exported, input_names=names, dynamic_axes=free, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")  # Or without VNNI, its int8 sums saturate.
    model = workload.for_onnx_runtime(exported.getvalue())
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(*arrays):
        outputs = session.run(None, dict(zip(names, arrays, strict=True)))
        return outputs if len(outputs) > 1 else outputs[0]

    return workload.bind(run, workload.arrays())


@dataclass(frozen=True)
class Contender:
    """A library, how it prepares a workload as a call without arguments, and the kinds of workload that it runs."""

    title: str
    library: str
    prepare: Callable
    kinds: tuple[str, ...]
    is_tuned: bool = False
    """Whether it runs the tuned form of each workload, and inference under `inference_mode`."""
    is_mixed: bool = False
    """Whether it trains under autocast to bfloat16."""


_MODELS = ("Training", "Inference", "Decoding")
_MIXED = ("MixedTraining",)
_EXPORTED = ("Inference", "Decoding", "Kernel", "Stream", "Quantized")
_EAGER = (*_MODELS, "Kernel", "Operation", "Operator", "Loading", "SparseProduct", "Bags", "EmbeddingStep")

CONTENDERS = {
    "tenon": Contender("Tenon compiled", "tenon", _tenon_compiled, ("Training", *_MIXED, *_EXPORTED)),
    "tenon-eager": Contender("Tenon eager", "tenon", _eager, _EAGER),
    "torch": Contender("PyTorch eager", "torch", _eager, _EAGER),
    "torch-tuned": Contender("PyTorch tuned", "torch", _eager, _MODELS, is_tuned=True),
    "torch-compile": Contender("torch.compile", "torch", _torch_compiled, (*_MODELS, "Kernel"), is_tuned=True),
    "scipy": Contender("SciPy", "tenon", _on_arrays, ("SparseProduct",)),
    "onnxruntime": Contender("ONNX Runtime", "torch", _onnx_runtime, _EXPORTED),
    "tenon-bf16": Contender("Tenon bfloat16", "tenon", _tenon_compiled, _MIXED, is_mixed=True),
    "torch-bf16": Contender("PyTorch autocast", "torch", _eager, _MIXED, is_tuned=True, is_mixed=True),
    "torch-compile-bf16": Contender("torch.compile autocast", "torch", _torch_compiled, _MIXED, True, is_mixed=True),
}


def hero(names):
    """Return the contender among `names` that stands for Tenon, compiled if possible, or None."""
    return next((name for name in ("tenon", "tenon-eager") if name in names), None)
