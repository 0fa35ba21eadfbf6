"""`.params` files, built here byte by byte, and running scripts that import `mxnet`."""

import struct
import subprocess
import sys

import numpy as np
import pytest

import tenon.mx as mx

TAIL = struct.pack("<3i2f", 2, 0, 0, 1.5, 2.5)
ARRAYS = {
    "unversioned": struct.pack("<3I", 2, 1, 2) + TAIL,
    "V1": struct.pack("<2I2q", 0xF993FAC8, 2, 1, 2) + TAIL,
    "V2": struct.pack("<3I2q", 0xF993FAC9, 0, 2, 1, 2) + TAIL,
    "V3": struct.pack("<3I2q", 0xF993FACA, 0, 2, 1, 2) + TAIL,
}


def holding(array):
    return struct.pack("<3Q", 0x112, 0, 1) + array + struct.pack("<2Q", 1, 1) + b"w"


@pytest.mark.parametrize("version", ARRAYS)
def test_every_version_loads(version):
    assert mx.nd.load_frombuffer(holding(ARRAYS[version]))["w"].asnumpy().tolist() == [[1.5, 2.5]]


def test_saving_writes_version_two(tmp_path):
    mx.nd.save(tmp_path / "w", {"w": mx.nd.array([[1.5, 2.5]])})
    assert (tmp_path / "w").read_bytes() == holding(ARRAYS["V2"].replace(TAIL, struct.pack("<i", 1) + TAIL[4:]))


def test_a_list_keeps_its_dtypes(tmp_path):
    dtypes = [np.float16, np.float64, np.uint8, np.int8, np.int32, np.int64, np.bool_]
    mx.nd.save(tmp_path / "w", [mx.nd.ones(2, dtype=dtype) for dtype in dtypes])
    assert [(x.dtype, x[1].asscalar()) for x in mx.nd.load(tmp_path / "w")] == [(dtype, 1) for dtype in dtypes]


def test_a_file_cut_anywhere_is_refused():
    content = holding(ARRAYS["V2"])
    for size in range(1, len(content)):
        with pytest.raises(mx.MXNetError, match="truncated"):
            mx.nd.load_frombuffer(content[:size])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b'{"nodes": []}', "JSON"),
        (holding(struct.pack("<3Iq", 0xF993FAC9, 0, 1, 2**50) + TAIL), "truncated"),
        (holding(struct.pack("<2I", 0xF993FAC9, 3)), "unknown storage type 3"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "w.params").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=f"w.params: .*{cause}"):
        mx.nd.load(tmp_path / "w.params")


def test_a_script_that_imports_mxnet_runs_unchanged(tmp_path):
    (tmp_path / "helper.py").write_text("import mxnet.ndarray as F\nfrom mxnet.contrib import symbol\n")
    (tmp_path / "main.py").write_text(
        "import sys, mxnet as mx, helper, mxnet.symbol.contrib\n"
        "from mxnet import nd, autograd\nfrom mxnet.base import MXNetError\nfrom mxnet.ndarray import relu\n"
        "assert helper.F is nd and helper.symbol is mx.sym.contrib and nd.__spec__.name == 'tenon.mx.ndarray'\n"
        "print(relu(nd.ones(1, mx.gpu(0)) + nd.ones(1, mx.gpu(1))).asscalar(), sys.argv[1:])\n"
    )
    command = [sys.executable, "-m", "tenon.mx", str(tmp_path / "main.py"), "--flag"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout == "2.0 ['--flag']\n", result.stderr
    assert result.stderr.count("runs on the CPU") == 1
