from tests.oracle.strategies import NUMERIC, axes, call, draws, tensors


@draws("cumsum")
def running(draw, name):
    x = draw(tensors(dtypes=NUMERIC))
    return call(name, x, dim=draw(axes(x)))
