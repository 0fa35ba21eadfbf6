"""Random calls of the registry's operators, with each argument drawn by the name of its parameter.

An operator takes part if every parameter that it requires has a draw here. Many calls are refused, and PyTorch must
then refuse them too.
"""

import functools
import inspect
import math
import re

from tenon.ops.registry import OPERATORS

# Their results are random, unspecified (signs, ties, memory), complex or no tensors, or PyTorch's are less precise.
_LEFT_OUT = """
    rand_like randn_like randint_like bernoulli bernoulli_ uniform_ normal_ exponential_ cauchy_ log_normal_ poisson
    geometric_ multinomial random_ rrelu gumbel_softmax dropout dropout1d dropout2d dropout3d alpha_dropout
    feature_alpha_dropout fractional_max_pool2d fractional_max_pool3d fractional_max_pool2d_with_indices
    fractional_max_pool3d_with_indices empty_like new_empty resize_ set_ pin_memory to_mat cfloat cdouble
    view_as_complex type item tolist allclose equal svd geqrf qr mode t_ squeeze_ unsqueeze_ transpose_ nextafter
    cholesky cholesky_inverse pinverse inverse matrix_exp logdet slogdet det nuclear_norm cov corrcoef histc histogram
    upsample upsample_nearest upsample_bilinear interpolate put_ index index_assign as_strided as_strided_
    as_strided_copy special.airy_ai view_copy local_response_norm new_empty_strided as_strided_scatter
"""
_QUALIFIED = ("special.", "Tensor.", "linalg.vector_norm", "linalg.cross", "linalg.vecdot", "linalg.diagonal")
_COMPARISONS = re.compile("eq|ne|lt|le|gt|ge|logical_.*")  # In place, PyTorch gives them a history.
_TIED = {"topk", "kthvalue", "median", "nanmedian", "sort", "argsort"}  # Which of two equal elements they name is open.

_TENSORS = {"other", "target", "tensor1", "tensor2", "end", "exponent", "src", "values", "y", "x2", "weight"}
_OPTIONAL = {"dim", "keepdim", "alpha", "min", "max", "diagonal", "dtype", "rounding_mode", "descending", "reduction"}
_OPTIONAL |= {"p", "offset", "correction", "stride", "padding", "ceil_mode", "value", "mode", "largest", "approximate"}
_DTYPES = ("float32", "float64", "int64", "int32", "bool", "uint8", "bfloat16")


class Calls:
    """Draws calls on the tensor `x` of `shape`. `writer` has the generator and the other tensors."""

    def __init__(self, writer, x, shape):
        self.writer, self.random, self.x, self.shape = writer, writer.random, x, shape
        self.axis = self.random.randrange(len(shape) or 1)
        self.size = shape[self.axis] if shape else 1

    def any(self):
        """Return a call, or None."""
        r = self.random
        operator, parameters = r.choice(_candidates())
        name = operator.name.removeprefix("Tensor.")
        if name in _TIED and not self.writer.is_distinct(self.x):
            return None
        is_in_place = name.endswith("_") or (operator.in_place and operator.is_method and r.random() < 0.3)
        if _COMPARISONS.fullmatch(name) and self.writer.program.tracked:
            is_in_place = False
        if name == "polygamma" and (is_in_place or (self.writer.scope[self.x] < -1000).any()):
            return None  # PyTorch takes a step for each unit below zero, and repeated in place it gets very far.
        self.is_writing = is_in_place
        arguments = []
        for parameter in parameters[1:]:
            if parameter.default is parameter.empty:
                keyword = f"{parameter.name}=" * (parameter.kind is parameter.KEYWORD_ONLY)
                arguments.append(f"{keyword}{self.draw(parameter.name)}")
            elif parameter.name in _OPTIONAL and r.random() < 0.5:
                arguments.append(f"{parameter.name}={self.draw(parameter.name)}")
        if not any(str(each).startswith("dim=") for each in arguments) and name != "logsumexp":
            arguments = [each for each in arguments if not str(each).startswith("keepdim=")]
        if operator.is_method and (is_in_place or not operator.is_function or r.random() < 0.5):
            return f"{self.x}.{name.rstrip('_') + '_' if is_in_place else name}({', '.join(map(str, arguments))})"
        home = "F" if operator.is_functional else "tenon"
        return f"{home}.{name}({', '.join(map(str, [self.x, *arguments]))})"

    def draw(self, name):
        if name in _TENSORS:
            other = self.writer.within(self.shape) if self.random.random() < 0.8 else self.writer.pick()
            if name in ("other", "exponent") and self.random.random() < 0.15:
                return self.number()
            return f"{other}.clone()" if self.is_writing else other  # PyTorch leaves most overlaps undefined.
        return _DRAWS[name](self)

    def number(self):
        return self.random.choice([2, 3, -1, 1, 0, 0.5, -1.5, 2.25])

    def signed_axis(self):
        return self.axis - len(self.shape) * self.random.randrange(2)

    def other_axis(self):
        return self.random.randrange(len(self.shape) or 1)

    def index(self):
        """Distinct positions along the axis, since the order of repeated writes is undefined."""
        places = self.random.sample(range(self.size), min(self.size, 3))
        index = f"tenon.tensor({places}, dtype=tenon.int64)"
        if self.random.random() < 0.5 or not self.shape:
            return index
        lined_up = [len(places) if axis == self.axis else 1 for axis in range(len(self.shape))]
        spread = [len(places) if axis == self.axis else size for axis, size in enumerate(self.shape)]
        return f"{index}.view({lined_up}).expand({spread})"

    def small(self):
        return self.random.randint(1, 3)

    def flag(self):
        return self.random.random() < 0.5

    def one_of(*choices):
        return lambda self: repr(self.random.choice(choices))


_DRAWS = {
    **dict.fromkeys(("dim", "dimension", "dim0", "axis0", "source_axis"), Calls.signed_axis),
    **dict.fromkeys(("dim1", "axis1", "destination"), Calls.other_axis),
    **dict.fromkeys(("alpha", "min", "max", "value", "fill_value", "threshold", "maxnorm"), Calls.number),
    **dict.fromkeys(("k", "chunks", "split_size", "kernel_size", "output_size", "stride", "step"), Calls.small),
    **dict.fromkeys(("shifts", "length", "groups", "num_groups", "upscale_factor", "downscale_factor"), Calls.small),
    **dict.fromkeys(("n", "p", "norm_type", "indices_or_sections", "split_size_or_sections"), Calls.small),
    **dict.fromkeys(("keepdim", "descending", "ceil_mode", "largest"), Calls.flag),
    **dict.fromkeys(("diagonal", "offset"), Calls.one_of(-1, 0, 1, 2)),
    **dict.fromkeys(("start", "padding", "correction"), Calls.one_of(0, 1)),
    "index": Calls.index,
    "source": lambda self: f"{self.writer.pick(self.shape.__eq__)}.narrow({self.axis}, 0, {min(self.size, 3)}).clone()",
    "mask": lambda self: f"{self.writer.within(self.shape)} > 0.123",
    "dims": lambda self: self.random.sample(range(len(self.shape)), len(self.shape)),
    "shape": lambda self: self.random.choice([[-1], list(self.shape[::-1]), [1, math.prod(self.shape)]]),
    "size": lambda self: self.random.choice([[2, *self.shape], list(self.shape), [-1]]),
    "repeats": lambda self: [self.random.randint(1, 2) for _ in self.shape],
    "normalized_shape": lambda self: list(self.shape[self.axis :]),
    "pad": lambda self: [self.random.randint(-1, 2) for _ in range(2 * self.random.randint(1, 2))],
    "dtype": lambda self: f"tenon.{self.random.choice(_DTYPES)}",
    "q": Calls.one_of(0.0, 0.3, 0.5),
    "rounding_mode": Calls.one_of("floor", "trunc"),
    "reduction": Calls.one_of("none", "sum", "mean"),
    "reduce": Calls.one_of("sum", "prod", "mean", "amax", "amin"),
    "mode": Calls.one_of("constant", "reflect", "replicate", "circular"),
    "approximate": Calls.one_of("none", "tanh"),
}


@functools.cache
def _candidates():
    found = []
    for name, operator in sorted(OPERATORS.items()):
        parameters = list(inspect.signature(operator.function).parameters.values())
        required = {parameter.name for parameter in parameters[1:] if parameter.default is parameter.empty}
        is_plain = name not in _LEFT_OUT.split() and ("." not in name or name.startswith(_QUALIFIED))
        takes_tensor = parameters and parameters[0].name in ("input", "x", "x1", "tensor", "y")
        if is_plain and takes_tensor and required <= _TENSORS | _DRAWS.keys():
            found.append((operator, parameters))
    return found
