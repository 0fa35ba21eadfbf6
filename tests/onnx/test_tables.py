"""The first row of each operator in some of the tables. `make check-onnx` runs every row of every table."""

import pytest

from tests.onnx.runtime import onnxruntime  # noqa: F401  (It skips without that.)


@pytest.mark.parametrize("family", ["binary", "diagonals", "indexing", "scans", "mx.shape", "mx.linalg"])
def test_no_row_is_wrong_in_the_runtime(family):
    from scripts.check_onnx import check_row, rows

    firsts = {str(case).partition(":")[0]: case for case in reversed(rows(family))}
    outcomes = [(str(case), *outcome) for case in firsts.values() for outcome in check_row(case)]
    assert [each for each in outcomes if each[1] == "wrong"] == []
    assert sum(each[1] == "right" for each in outcomes) > len(firsts)


def test_an_operator_written_in_python_is_refused_by_name():
    from scripts.check_onnx import check_row, rows

    ((outcome, detail),) = check_row(rows("mx.custom")[0])
    assert outcome == "refused"
    assert "'scaled_product' is written in Python" in detail
