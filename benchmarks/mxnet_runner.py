"""One contender of `mxnet_race`: answers lines of JSON. The real MXNet runs this too, so it is Python 3.8."""

import importlib
import json
import sys
import time

import numpy as np


def prepare(mx, graph, weights, shape):
    """Return a function that feeds the model one batch, and returns its outputs as NumPy arrays."""
    executor = mx.sym.load(graph).simple_bind(mx.cpu(), grad_req="null", data=tuple(shape))
    saved = mx.nd.load(weights)
    kinds = ({key[4:]: array for key, array in saved.items() if key.startswith(kind)} for kind in ("arg:", "aux:"))
    executor.copy_params_from(*kinds, allow_extra_params=True)
    batch = mx.nd.array(np.random.RandomState(0).rand(*shape))
    return lambda: [output.asnumpy() for output in executor.forward(is_train=False, data=batch)]


def take_turn(predict, seconds):
    """Return the time of each call that fits in `seconds`, after one that wakes the threads."""
    predict()
    times = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        predict()
        times.append(time.perf_counter() - start)
    return times


def serve(library, threads):
    """Answer a model with its outputs, or None if it refuses that shape, and a number of seconds with times."""
    mx = importlib.import_module(library)
    if library == "tenon.mx":
        sys.modules["tenon"].set_num_threads(int(threads))
    predict = None
    for request in map(json.loads, sys.stdin):
        if isinstance(request, dict):
            try:
                predict = prepare(mx, **request)
                answer = [output.tolist() for output in predict()]
            except RuntimeError as error:
                print(f"{library}: {str(error).strip()[:200]}", file=sys.stderr)
                answer = None
        else:
            answer = take_turn(predict, request)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    del sys.path[0]  # This folder's modules must not hide a library's.
    serve(*sys.argv[1:])
