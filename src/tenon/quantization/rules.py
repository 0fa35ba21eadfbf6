"""What each primitive call becomes in a quantized model.

A product with an int8 weight encodes its input, multiplies integers, and scales the sums back. The compiler makes one
epilogue of that scaling, the activation after it and the next layer's encoding, so only bytes are stored in between.
With calibrated ranges, three more rules keep it so: a bias or batch norm folds into the scaling, a shortcut reads the
bytes that its block was given, and pooling moves after the encoding.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.core.dispatch import Primitive
from tenon.core.dtypes import float32
from tenon.core.promotion import literal
from tenon.core.spec import broadcast
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.prims import pointwise
from tenon.prims.affine_codes import Decode, Encode, EncodeByRange, Scale
from tenon.prims.convolution import Convolution
from tenon.prims.creation import Fill
from tenon.prims.indexing import Take
from tenon.prims.integer import MOST_TERMS, ByteMaxPool, IntegerConvolution, IntegerLinear, IntegerProduct
from tenon.prims.integer_recurrent import IntegerRecurrence
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.normalization import Affine
from tenon.prims.pooling import MaxPool
from tenon.prims.recurrent import Recurrence
from tenon.prims.views import Concat, Permute, Reshape, Slice, reshape
from tenon.quantization.packed import run_packed
from tenon.quantization.weights import INPUT_SCALE, INPUT_ZERO_POINT, Coded

Ranges = dict[tuple[int, str], tuple[Any, Any]]
"""The least and greatest input of each weight, by the id of its layer's buffers and its name."""

_LONGEST_SHORTCUT = 4  # Products. Eager calls hold on to this many inputs.


class _Input(NamedTuple):
    """A tensor that a product has encoded."""

    x: Tensor
    codes: Tensor
    scale: Tensor
    zero_point: Tensor
    may_replace: bool
    """Whether a shortcut is to read the codes in place of `x`."""


class _Output(NamedTuple):
    """`y` is `sums * scale + shift`."""

    y: Tensor
    sums: Tensor
    scale: Tensor
    shift: Tensor


def plain(x: Tensor) -> Tensor:
    """Return `x`, or the values that it stands for."""
    return x._data.decoded() if isinstance(x._data, Coded) else x


class Rules:
    """Rewrites the primitive calls of one call of a model, which was given `arguments`."""

    def __init__(self, arguments: Sequence[Tensor], ranges: Ranges | None) -> None:
        self._given, self._ranges = [x._storage for x in arguments], ranges
        self._inputs: collections.deque[_Input] = collections.deque(maxlen=_LONGEST_SHORTCUT)
        self._output: _Output | None = None
        self._moves: dict[int, tuple[Tensor, Any, Sequence[Tensor]]] = {}
        """By the id of its data: a result that only picks from its inputs, with its primitive and those inputs."""

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        """Return the result of `primitive`."""
        coded = [position for position, x in enumerate(inputs) if isinstance(x._data, Coded)]
        if coded:
            primitive.shape(*[x._spec for x in inputs])  # Refuse in the words of the float32 model.
            result = self._on_weight(primitive, inputs, coded[0]) if len(coded) == 1 else None
            return primitive(*map(plain, inputs)) if result is None else result
        if primitive is pointwise.add or isinstance(primitive, Affine):
            primitive.shape(*[x._spec for x in inputs])
            if (folded := self._fold(*inputs)) is not None:
                return folded
            if primitive is pointwise.add and inputs[0]._spec == inputs[1]._spec:
                return primitive(*map(self._shortcut, inputs))
        result = primitive(*inputs)
        # An eager call has moved the floats by now, so moving their codes as well would gain nothing.
        if thread.interpreter is not None and isinstance(primitive, MaxPool | Concat | Reshape | Permute | Fill):
            moved = result[0] if isinstance(primitive, MaxPool) else result
            self._moves[id(moved._data)] = moved, primitive, inputs
        return result

    def forget(self, written: Tensor | None) -> None:
        """Drop all that is known of the memory of `written`, or of any tensor."""
        self._moves.clear()
        for known in list(self._inputs):
            self._inputs.popleft()
            if written is not None and known.x._storage is not written._storage:
                self._inputs.append(known)
        if written is None or (self._output and self._output.y._storage is written._storage):
            self._output = None

    def _on_weight(self, primitive: Primitive, inputs: Sequence[Tensor], position: int) -> Any:
        """Return the result if it can be had from the codes of the weight at `position`, and otherwise None."""
        weight = inputs[position]._data
        match primitive, position:
            case (Permute() | Slice()) as step, 0:
                return weight.view(step)
            case Take(axis=0, span=1), 0 if not weight.steps:
                return Scale()(primitive(weight.codes(), inputs[1]), primitive(weight.scale(), inputs[1]))
            case MatMul(), 1 if inputs[1].ndim == 2:
                return self._product(IntegerLinear(), inputs[0], weight.view(Permute((1, 0)))._data)
            case Linear(), 1:
                return self._product(IntegerLinear(), inputs[0], weight)
            case Convolution() as convolution, 1:
                return self._product(IntegerConvolution(convolution), inputs[0], weight)
            case Recurrence(cell), 3 if not weight.steps and inputs[3].shape[1] <= MOST_TERMS:
                projected, h, c, _ = inputs
                scale = reshape(weight.scale(), inputs[3].shape[:1])
                return run_packed(IntegerRecurrence(cell), projected, weight, scale, h, c) * 2  # None reads the rest.
        return None

    def _product(self, product: IntegerProduct, x: Tensor, weight: Coded) -> Tensor | None:
        scale, is_linear = weight.scale(), isinstance(product, IntegerLinear)
        if not 0 < math.prod(weight.layout.shape[1:]) <= MOST_TERMS or 0 in x._spec.shape:
            return None
        if scale.numel() == scale._spec.shape[0]:
            scale = reshape(scale, (scale.numel(), *[1] * (scale.ndim - 2)))
        elif is_linear:  # The scales vary along the sum, so they move to the input.
            x, scale = x * reshape(scale, (scale.numel(),)), literal(1, float32)
        else:
            return None
        if self._ranges is not None:
            self._observe(x, weight)

        if weight.buffer(INPUT_SCALE) is None:
            codes, x_scale, zero_point = EncodeByRange(tuple(range(x.ndim - 1 if is_linear else 1, x.ndim)))(x)
            return Scale()(run_packed(product, codes, weight, zero_point), x_scale, scale)
        known = self._known(x)
        if known is None:
            x_scale, zero_point = weight.buffer(INPUT_SCALE), weight.buffer(INPUT_ZERO_POINT)
            # What a transformer adds up along its shortcuts needs more than 8 bits, and an argument is there anyway.
            may_replace = not is_linear and x._storage not in self._given
            known = _Input(x, self._encoded(x, x_scale, zero_point), x_scale, zero_point, may_replace)
            self._inputs.append(known)
        sums = run_packed(product, known.codes, weight, known.zero_point)
        return self._decoded(sums, known.scale * scale, literal(0, float32))

    def _observe(self, x: Tensor, weight: Coded) -> None:
        assert self._ranges is not None
        values, key = x._array("calibration"), (id(weight.buffers), weight.key)
        low, high = self._ranges.get(key, (np.inf, -np.inf))
        self._ranges[key] = np.minimum(low, values.min()), np.maximum(high, values.max())

    def _known(self, x: Tensor) -> _Input | None:
        return next((known for known in self._inputs if known.x._data is x._data), None)

    def _encoded(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        """Encoding keeps the order of numbers, so it gives the same bytes before a maximum as after."""
        if id(x._data) not in self._moves:
            return Encode()(x, scale, zero_point)
        _, move, sources = self._moves[id(x._data)]
        codes = [self._encoded(source, scale, zero_point) for source in sources]
        if isinstance(move, MaxPool):
            return ByteMaxPool(move)(*codes)
        return reshape(codes[0], move.sizes) if isinstance(move, Reshape) else move(*codes)

    def _decoded(self, sums: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        self._output = _Output(Decode()(sums, scale, shift), sums, scale, shift)
        return self._output.y

    def _fold(self, y: Tensor, *operands: Tensor) -> Tensor | None:
        """Return `y + bias` or `y * factor + bias`, if `y` is the last product and those vary by filter alone."""
        last = self._output
        if last is None or last.y._data is not y._data:
            return None
        shapes = [x._spec.shape for x in (last.scale, *operands)]
        if any(x.ndim > y.ndim for x in operands) or math.prod(broadcast(*shapes)) != last.scale.numel():
            return None
        if len(operands) == 1:
            return self._decoded(last.sums, last.scale, last.shift + operands[0])
        factor, bias = operands
        return self._decoded(last.sums, last.scale * factor, last.shift * factor + bias)

    def _shortcut(self, x: Tensor) -> Tensor:
        known = self._known(x)
        if known is None or not known.may_replace:
            return x
        return Decode()(known.codes, known.scale, -pointwise.cast(known.zero_point, float32) * known.scale)
