import pytest

import tenon


def test_the_limit_on_concurrent_operators_is_kept_or_refused():
    tenon.set_num_interop_threads(3)
    with pytest.raises(ValueError, match="positive"):
        tenon.set_num_interop_threads(0)
    assert tenon.get_num_interop_threads() == 3


def test_typename():
    names = map(tenon.typename, [tenon.ones(1).long(), 3, pytest.ExitCode.OK, list])
    assert list(names) == ["tenon.LongTensor", "int", "pytest.ExitCode", "list"]
