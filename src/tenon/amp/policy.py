"""What autocast casts each operator's inputs to, and the detour that does so. The choices are PyTorch's for the CPU.

Only float32 and the 16-bit floats are cast. An operator that writes, in place or to `out`, is left alone. So are the
operators that another one calls, since how Tenon composes an operator is no part of its meaning.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tenon.core.detours import Reason, flat
from tenon.core.dispatch import Call, Gradients, Primitive
from tenon.core.dtypes import HALF_DTYPES, DType, float32, promote_types
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.state import MetaData, thread
from tenon.core.tensor import Tensor, from_array
from tenon.prims.pointwise import cast

_Rule: TypeAlias = Callable[[DType, list[Any]], DType | None]
"""Chooses a dtype, or none, from autocast's own and a call's arguments."""

_NARROWED = """
    addbmm addmm baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d
    conv_transpose3d inner linalg.matmul linalg.multi_dot linalg.vecdot linear matmul mm prelu rnn_relu rnn_relu_cell
    rnn_tanh rnn_tanh_cell scaled_dot_product_attention tensordot
"""
_IN_FLOAT32 = """
    _grid_sampler_2d_cpu_fallback _lu_with_info adaptive_avg_pool3d adaptive_max_pool3d adaptive_max_pool3d_with_indices
    avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits cdist cholesky cholesky_inverse cholesky_solve
    cosine_embedding_loss cross_entropy cross_entropy_loss ctc_loss fake_quantize_per_tensor_affine fft.fft fft.fft2
    fft.fftn fft.hfft fft.ifft fft.ifft2 fft.ifftn fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2
    fft.rfftn fractional_max_pool2d fractional_max_pool2d_with_indices fractional_max_pool3d
    fractional_max_pool3d_with_indices geqrf grid_sample grid_sampler grid_sampler_2d grid_sampler_3d
    hinge_embedding_loss huber_loss inverse kl_div l1_loss linalg.cholesky linalg.cholesky_ex linalg.cond linalg.eig
    linalg.eigh linalg.eigvals linalg.eigvalsh linalg.householder_product linalg.inv linalg.inv_ex linalg.lstsq
    linalg.matrix_rank linalg.qr linalg.solve linalg.svd linalg.svdvals linalg.tensorinv linalg.tensorsolve lp_pool3d lu
    lu_solve margin_ranking_loss max_pool3d max_unpool1d max_unpool2d max_unpool3d mse_loss multi_margin_loss
    multilabel_margin_loss multilabel_margin_loss_forward nanquantile nll_loss nll_loss2d orgqr ormqr pinverse
    poisson_nll_loss polar prod qr quantile reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
    replication_pad3d smooth_l1_loss soft_margin_loss stft svd trace triangular_solve triplet_margin_loss
    view_as_complex
"""

_SEEN_THROUGH = {"multi_head_attention_forward", "triplet_margin_with_distance_loss", "linear_cross_entropy", "einsum"}
"""The operators whose own calls are cast, as they are in PyTorch."""


def is_eligible(value: object) -> bool:
    """Return whether autocast would cast `value`."""
    is_narrow = isinstance(value, Tensor) and value._spec.dtype in (float32, *HALF_DTYPES)
    return is_narrow and type(value._data) is not MetaData  # type: ignore[attr-defined]


def _narrow(own: DType, arguments: list[Any]) -> DType:
    """A sparse or quantized operand keeps its dtype, so its partners must not be narrow."""
    return float32 if any(isinstance(x, Tensor) and x._detour is not None for x in arguments) else own


def _widest(own: DType, arguments: list[Any]) -> DType:
    return functools.reduce(promote_types, (x.dtype for x in arguments if is_eligible(x)), own)


def _of_the_state(own: DType, arguments: list[Any]) -> DType | None:
    """A gated cell blends its last state into the next, which therefore keeps that dtype."""
    states = [x for x in arguments if is_eligible(x)][1:2]
    return states[0].dtype if states else None


def _of_lstm(own: DType, arguments: list[Any]) -> DType | None:
    """PyTorch narrows a whole LSTM, but runs packed sequences, which come with integer sizes, cell by cell."""
    is_packed = any(isinstance(x, Tensor) and not is_eligible(x) for x in arguments)
    return (_of_the_state if is_packed else _narrow)(own, arguments)


def _of_padding(own: DType, arguments: list[Any]) -> DType | None:
    modes, widths = [x for x in arguments if isinstance(x, str)], [x for x in arguments if isinstance(x, int)]
    return float32 if modes == ["replicate"] or (modes == ["reflect"] and len(widths) < 6) else None


_RULES: dict[str, _Rule] = {
    **dict.fromkeys(_NARROWED.split(), _narrow),
    **dict.fromkeys(_IN_FLOAT32.split(), lambda own, arguments: float32),
    **dict.fromkeys(("gru", "gru_cell", "lstm_cell"), _of_the_state),
    "index_copy": _widest,
    "lstm": _of_lstm,
    "pad": _of_padding,
}
_RULES |= {f"aten.{name.replace('.', '_')}": rule for name, rule in _RULES.items()}


@with_settings
class _Recalled(Primitive):
    """A cast of the first input that was made earlier, and is the second. Each use has a gradient of its own."""

    def shape(self, x: Spec, made: Spec) -> Spec:
        return made

    def reference(self, x: np.ndarray, made: np.ndarray) -> np.ndarray:
        return made

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return cast(grad, call.inputs[0].dtype), None


class Casting:
    """A thread's detour while it autocasts to `dtype`. With a `cache`, a weight is cast again only after a write."""

    def __init__(self, dtype: DType, cache: dict[Tensor, Any] | None) -> None:
        self._dtype, self._cache, self._reason = dtype, cache, Reason()

    def __call__(self, name: str, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run one operator."""
        if name in _SEEN_THROUGH:
            return body(*args, **kwargs)
        thread.detour = None
        try:
            rule = _RULES.get(name) if kwargs.get("out") is None else None
            if dtype := rule and rule(self._dtype, list(flat((*args, *kwargs.values())))):
                made: dict[int, Tensor] = {}
                args = self._cast(args, dtype, made)
                kwargs = {key: self._cast(value, dtype, made) for key, value in kwargs.items()}
            return body(*args, **kwargs)
        finally:
            thread.detour = self

    def _cast(self, value: Any, dtype: DType, made: dict[int, Tensor]) -> Any:
        if type(value) in (tuple, list):
            return type(value)([self._cast(item, dtype, made) for item in value])
        if not is_eligible(value) or value._spec.dtype is dtype or value._detour is not None:
            return value
        if id(value) not in made:
            is_weight = value._requires_grad and value._edge is None and value._cut is None
            is_cached = is_weight and self._cache is not None and thread.interpreter is None
            made[id(value)] = self._recall(value, dtype) if is_cached else cast(value, dtype)
        return made[id(value)]

    def _recall(self, weight: Tensor, dtype: DType) -> Tensor:
        assert self._cache is not None
        source, writes, made = self._cache.get(weight, (None, None, None))
        if source is not weight._data or writes != weight._storage.writes or made.dtype != dtype._numpy:
            result = cast(weight, dtype)
            self._cache[weight] = weight._data, weight._storage.writes, result._data
            return result
        return _Recalled()(weight, from_array(made))
