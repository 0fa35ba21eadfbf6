"""Runs an exported model in ONNX Runtime."""

import collections

import numpy as np
import pytest

import tenon

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def run(model, *inputs):
    """Return the outputs of a `ModelProto` or a file, which must pass the checker."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    arrays = [x.numpy() if isinstance(x, tenon.Tensor) else x for x in inputs]
    return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), arrays, strict=True)})


def assert_matches(exported, model, *inputs):
    with tenon.no_grad():
        results = model(*(x.clone() for x in inputs))
    wanted = [results] if isinstance(results, tenon.Tensor) else results
    for found, tensor in zip(run(exported, *inputs), wanted, strict=True):
        np.testing.assert_allclose(found, tensor.numpy(), rtol=1e-4, atol=1e-5, strict=True)


def operators(model):
    return collections.Counter(node.op_type for node in model.graph.node)


def shapes(ports):
    return {x.name: [size.dim_param or size.dim_value for size in x.type.tensor_type.shape.dim] for x in ports}
