"""Operators written in Python, for whichever MXNet is passed in. The real one runs this too."""


def register_all(mx):
    @mx.operator.register("scaled_product")
    class ScaledProduct(mx.operator.CustomOpProp):
        def __init__(self, factor):
            super().__init__()
            self.factor = float(factor)

        def list_arguments(self):
            return ["data", "weight"]

        def list_outputs(self):
            return ["product", "totals"]

        def list_auxiliary_states(self):
            return ["seen"]

        def infer_shape(self, in_shape):
            rows, columns = in_shape[0]
            return [in_shape[0], [columns]], [in_shape[0], [rows]], [[1]]

        def create_operator(self, ctx, shapes, dtypes):
            return Product(self.factor)

    class Product(mx.operator.CustomOp):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] * in_data[1] * self.factor)
            self.assign(out_data[1], req[1], in_data[0].asnumpy().sum(1))
            aux[0][:] += is_train

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], out_grad[0] * in_data[1] * self.factor + out_grad[1].reshape((-1, 1)))
            self.assign(in_grad[1], req[1], (out_grad[0] * in_data[0]).sum(0) * self.factor)
