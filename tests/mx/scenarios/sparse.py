"""Sparse arrays: every sparse row of the inventory, gradients, lazy updates, the store, Gluon, modules and files."""

import contextlib
import csv
import functools
import os
import pickle
from pathlib import Path

import mxnet as mx
import numpy as np

nd = mx.nd
A = np.array([[0, 0.5, 0, 0.25], [0, 0, 0, 0], [0.75, 0, 0, -0.6]], np.float32)
B = np.array([[0, 0, 0, 0], [1, 0, 2, 0], [3, 4, 0, 0]], np.float32)
SPARSE = ("row_sparse", "csr")
LIBSVM = "1 0:0.5 2:1.2\n0\n1 0:0.6 1:2.4 2:1.2\n0 2:-1.2\n1 1:1\n"


@contextlib.contextmanager
def quietly():
    os.environ["MXNET_STORAGE_FALLBACK_LOG_VERBOSE"] = "0"
    try:
        yield
    finally:
        del os.environ["MXNET_STORAGE_FALLBACK_LOG_VERBOSE"]


def stored(values, stype):
    return nd.array(values).tostype(stype)


def shown(x):
    """Return the storage type, the values and, for a row-sparse array, which rows it stores."""
    return [x.stype, np.dtype(x.dtype).name, x, x.indices if x.stype == "row_sparse" else None]


def drawn(*shape):
    return nd.array(np.random.RandomState(sum(shape)).uniform(-1, 1, shape).round(2))


def calls(name):
    """Return the arguments of some calls of the operator `name`."""
    own = name.replace("_sparse_", "")
    each = [stored(A, stype) for stype in SPARSE]
    rows, matrix = each
    pairs = [(x, stored(B, x.stype)) for x in each] + [(rows, nd.array(B + 1))]
    if own in ("add_n", "ElementWiseSum") or own.startswith(("elemwise", "_scatter_elemwise")):
        return [(pair, {}) for pair in pairs]
    special = {
        "cast_storage": [((nd.array(A), stype), {}) for stype in SPARSE] + [((x, "default"), {}) for x in each],
        "dot": [
            ((matrix, drawn(4, 2)), {}),
            ((matrix, drawn(3, 2)), {"transpose_a": True}),
            ((matrix, stored(B.T, "row_sparse")), {}),
            ((drawn(2, 3), matrix), {}),
            ((drawn(2, 4), matrix), {"transpose_b": True, "forward_stype": "default"}),
        ],
        "retain": [((rows, nd.array([0, 1])), {})],
        "slice": [((matrix, (1,), (3,)), {}), ((matrix, (0, 1), (None, -1)), {}), ((rows, (1,), (3,)), {})],
        "sum": [((matrix,), {"axis": 0}), ((matrix,), {"axis": 1, "keepdims": True}), ((rows,), {})],
        "_square_sum": [((rows,), {"axis": 0}), ((rows,), {"axis": 1}), ((rows,), {"axis": 1, "keepdims": True})],
    }
    return special.get(own, [((x,), {"scalar": 2} if own.endswith("_scalar") else {}) for x in each])


@quietly()
def inventory():
    with (Path(__file__).parents[1] / "inventory.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["family"] == "sparse"]
    found = {}
    for row in rows:
        function = functools.reduce(getattr, row["access"].split("."), mx)
        found[row["name"]] = [shown(function(*args, **settings)) for args, settings in calls(row["name"])]
    return found


def making():
    matrix = nd.sparse.csr_matrix(([1, 2, 3], [1, 0, 2], [0, 1, 1, 3]), shape=(3, 4))
    made = [
        matrix,
        nd.sparse.csr_matrix(A.astype(np.float64)),
        nd.sparse.csr_matrix((2, 3), dtype="int32"),
        nd.sparse.row_sparse_array(([[1, 2], [3, 4]], [1, 4]), shape=(6, 2)),
        nd.sparse.row_sparse_array((np.ones((1, 2, 2)), [2])),
        nd.sparse.zeros("row_sparse", (2, 3)),
        nd.zeros((2, 3), stype="csr"),
        nd.array(matrix),
        matrix.astype("float16"),
        pickle.loads(pickle.dumps(matrix)),
    ]
    return [matrix.data, matrix.indices, matrix.indptr, repr(matrix), *map(shown, made)]


@quietly()
def arithmetic():
    found = []
    for stype in SPARSE:
        x, y = stored(A, stype), stored(B, stype)
        found += [x + y, x - y, x * y, x * 2, x / 4, -x, x + 1, x > 0, x.clip(-0.5, 0.5), x.norm(), x.mean(1), x.T]
        x += y
        x *= 2
        y[:] = A * 3
        found += [x, y, nd.array(B).copyto(stored(A, stype)), x.copyto(nd.ones((3, 4))), nd.abs(x, out=y.copy())]
    found += [x[1:], x[-1], nd.take(x, nd.array([2, 0, 0])), nd.concat(x, y, dim=0), x * drawn(1, 4), x / drawn(3, 1)]
    return [*map(shown, found), nd.contrib.getnnz(x), nd.contrib.getnnz(x, axis=1)]


def gradient(function, x, stype):
    x.attach_grad(stype=stype)
    with mx.autograd.record():
        result = function(x)
    result.backward(drawn(*result.shape))
    return shown(x.grad)


@quietly()
def gradients():
    matrix, rows = stored(A[:, :3] * [1, 1, 0], "csr"), nd.array([2, 0, 2])
    embed = functools.partial(nd.Embedding, rows, input_dim=3, output_dim=4, sparse_grad=True)
    return [
        gradient(lambda x: nd.dot(matrix, x), drawn(3, 2), "row_sparse"),
        gradient(lambda x: nd.dot(matrix, x), stored(B, "row_sparse"), "default"),
        gradient(lambda x: nd.dot(matrix, x, transpose_a=True), drawn(3, 2), "default"),
        gradient(embed, nd.array(B), "row_sparse"),
        gradient(embed, stored(B, "row_sparse"), "row_sparse"),
        gradient(lambda x: nd.sparse.retain(x, nd.array([0, 1])), stored(A, "row_sparse"), "row_sparse"),
        gradient(lambda x: nd._internal._square_sum(x, axis=1), stored(A, "row_sparse"), "row_sparse"),
        gradient(lambda x: nd.sin(x), stored(A, "csr"), "default"),
        gradient(lambda x: nd.elemwise_mul(x, nd.array(B)), stored(A, "row_sparse"), "default"),
        gradient(lambda x: (x + x).tostype("default"), stored(A, "row_sparse"), "default"),
        gradient(lambda x: nd.cast_storage(x, "csr"), nd.array(A), "default"),
    ]


@quietly()
def lazy_updates():
    create, found = mx.optimizer.create, []
    optimizers = [
        ("sgd", {"wd": 0.1}),
        ("sgd", {"wd": 0.1, "momentum": 0.9, "clip_gradient": 2}),
        ("sgd", {"wd": 0.1, "momentum": 0.9, "lazy_update": False}),
        ("adam", {"wd": 0.1}),
        ("adam", {"lazy_update": False}),
        ("adagrad", {"rescale_grad": 0.5}),
        ("ftrl", {}),
        ("rmsprop", {}),
    ]
    for name, settings in optimizers:
        for stype in ("default", "row_sparse"):
            weight = drawn(3, 4).tostype(stype)
            updater = mx.optimizer.get_updater(create(name, learning_rate=0.1, **settings))
            for grad in (A, B, A):
                updater(0, stored(grad, "row_sparse"), weight)
            found.append(shown(weight))
    weight, velocity = drawn(3, 4), nd.ones((3, 4))
    nd.sparse.sgd_mom_update(weight, stored(A, "row_sparse"), velocity, lr=0.1, momentum=0.5, wd=0.1, out=weight)
    nd.sparse.adagrad_update(weight, stored(B, "row_sparse"), history := nd.ones((3, 4)), lr=0.1, out=weight)
    return [*found, weight, velocity, history]


def store():
    kv, out = mx.kv.create(), [nd.sparse.zeros("row_sparse", (3, 4)) for _ in range(2)]
    kv.init("w", drawn(3, 4).tostype("row_sparse"))
    kv.set_optimizer(mx.optimizer.SGD(learning_rate=0.5, wd=0.1))
    kv.push("w", [stored(A, "row_sparse"), stored(A * 2, "row_sparse")])
    kv.row_sparse_pull("w", out=out, row_ids=[nd.array([2, 0, 2]), nd.array([1])])
    return list(map(shown, out))


def embeddings():
    found = []
    for is_hybrid in (False, True):
        net = mx.gluon.nn.HybridSequential()
        net.add(mx.gluon.nn.Embedding(6, 2, sparse_grad=True), mx.gluon.nn.Dense(1, in_units=4))
        net.initialize()
        for parameter in net.collect_params().values():
            parameter.set_data(drawn(*parameter.shape))
        net.hybridize(is_hybrid)
        trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1, "wd": 0.1})
        for batch in ([[1, 4], [4, 4]], [[0, 1], [5, 0]]):
            with mx.autograd.record():
                loss = net(nd.array(batch)).square()
            loss.backward()
            trainer.step(2)
        found += [shown(net[0].weight.grad()), net[0].weight.data()]
        net.collect_params().zero_grad()
        found.append(net[0].weight.grad())
    return found


def libsvm():
    Path("data").write_text(LIBSVM)
    Path("labels").write_text("0\n0 0:0.125\n0 1:1.2\n0 0:1 1:-1.2\n0\n")
    found = []
    for settings in ({}, {"label_libsvm": "labels", "label_shape": (2,)}):
        batches = mx.io.LibSVMIter(data_libsvm="data", data_shape=(3,), batch_size=3, **settings)
        found.append([desc.shape for desc in batches.provide_data + batches.provide_label])
        for _ in range(2):
            found += [[shown(x.data[0].copy()), shown(x.label[0].copy()), x.pad] for x in batches]
            batches.reset()
    arrays = mx.io.NDArrayIter(stored(A, "csr"), np.arange(3), 2, last_batch_handle="discard")
    return [*found, *(batch.data[0] for batch in arrays)]


@quietly()
def linear_classifier():
    Path("data").write_text(LIBSVM)
    batches = mx.io.LibSVMIter(data_libsvm="data", data_shape=(4,), batch_size=2)
    weight = mx.sym.var("weight", shape=(4, 2), stype="row_sparse")
    scores = mx.sym.broadcast_add(
        mx.sym.sparse.dot(mx.sym.var("data", stype="csr"), weight), mx.sym.var("b", shape=(2,))
    )
    module = mx.mod.Module(mx.sym.SoftmaxOutput(scores, name="softmax"))
    start = {"weight": drawn(4, 2).tostype("row_sparse"), "b": nd.zeros(2)}
    settings = {"learning_rate": 0.5, "momentum": 0.9}
    module.fit(batches, arg_params=start, optimizer_params=settings, num_epoch=2, kvstore=None)
    module.save_checkpoint("model", 1)
    return {name: shown(array) for name, array in mx.model.load_checkpoint("model", 1)[1].items()}


def files():
    arrays = [stored(A, stype) for stype in SPARSE] + [nd.sparse.zeros("row_sparse", (2, 3)), nd.array(B)]
    nd.save("arrays", arrays)
    return [Path("arrays").read_bytes().hex(), *map(shown, nd.load("arrays"))]


SCENARIOS = [
    inventory,
    making,
    arithmetic,
    gradients,
    lazy_updates,
    store,
    embeddings,
    libsvm,
    linear_classifier,
    files,
]
