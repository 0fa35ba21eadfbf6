import pytest

import tenon


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    """Calls a function on tensors, as it is or compiled."""
    if request.param == "eager":
        return lambda function, *tensors: function(*tensors)
    return lambda function, *tensors: tenon.compile(function, fullgraph=True)(*tensors)
