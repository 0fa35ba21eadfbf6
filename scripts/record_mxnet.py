"""Records what MXNet 1.9.1 gives for the rows in tests/mx/tables. Run it with a Python that has MXNet:

    python scripts/record_mxnet.py [family ...]

MXNet's errors can resurface in later calls, and some inputs crash it, so each row runs in a process of its own.
"""

import json
import os
import sys
from pathlib import Path

os.environ.update(
    MXNET_MKLDNN_ENABLED="0",
    MXNET_USE_MKLDNN_RNN="0",
    MXNET_SUBGRAPH_BACKEND="NONE",
    MXNET_SUBGRAPH_VERBOSE="0",
    MXNET_STORAGE_FALLBACK_LOG_VERBOSE="0",
    MXNET_ENGINE_TYPE="NaiveEngine",
    OMP_NUM_THREADS="1",
)
sys.path.insert(0, str(Path(__file__).parents[1]))

import mxnet as mx

from tests.mx.cases import EXPECTED, cases_of, encode, families


def answer(case):
    """Return what is stored for a row: outputs, gradients, the inputs that changed, and its symbol's names."""
    try:
        result = case.run(mx, case.fronts[0], [] if case.is_differenced else case.differentiated)
    except (mx.MXNetError, IndexError, ValueError):
        if case.is_refused:
            return {"refused": True}
        raise
    assert not case.is_refused, "MXNet accepts it"
    record = {"outputs": list(map(encode, result["outputs"])), "gradients": list(map(encode, result["gradients"]))}
    if case.check is not None:
        assert case.check(*result["outputs"]), "MXNet's output fails the check"
        record["outputs"] = [[dtype, shape, None] for dtype, shape, _ in record["outputs"]]
    after = enumerate(result["inputs"])
    record["changed"] = {n: encode(array) for n, array in after if array.tobytes() != case.inputs[n].tobytes()}
    if "sym" in case.fronts:
        symbol = case.symbol(mx)
        record["names"] = [symbol.list_outputs(), symbol.list_auxiliary_states()]
    return {key: value for key, value in record.items() if value}


def in_child(case):
    """Return the JSON text of a row's answer, or nothing if MXNet failed."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with os.fdopen(writing, "w") as pipe:
                pipe.write(json.dumps(answer(case), separators=(",", ":")))
        except Exception as error:
            print(f"{case}: {type(error).__name__}: {str(error).strip().splitlines()[-1][:200]}", flush=True)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        text = pipe.read()
    if os.waitpid(child, 0)[1]:
        print(f"{case}: MXNet crashed", flush=True)
    return text


def main(names):
    """Record the families, and return whether every row was recorded."""
    is_complete = True
    for family in names or families():
        answers = {str(case): in_child(case) for case in cases_of(family) if case.definition is None}
        is_complete &= all(answers.values())
        lines = ",\n".join(f"{json.dumps(name)}:{text}" for name, text in answers.items() if text)
        (EXPECTED / f"{family}.json").write_text(f"{{\n{lines}\n}}\n")
    return is_complete


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
