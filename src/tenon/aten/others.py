"""The dense operators that no other family declares. Nearly all take ATen's arguments in their public forms."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.aten.vocabulary import aten, same
from tenon.core.tensor import Tensor
from tenon.ops.registry import OPERATORS

_PLAIN = """
    absolute acosh adjoint alias_copy allclose angle arccos arccosh arcsin arcsinh arctan arctan2 arctanh argwhere
    as_strided_copy as_strided_scatter asinh atanh atleast_1d atleast_2d atleast_3d bitwise_left_shift bitwise_not
    bitwise_right_shift broadcast_to column_stack complex concat concatenate conj conj_physical corrcoef cov
    cumulative_trapezoid deg2rad det detach_copy diagonal_copy diagonal_scatter dist dot dsplit dstack equal exp2
    expand_as fix fliplr flipud fmax fmin gcd gelu gradient hardsigmoid hardswish heaviside hsplit hstack hypot i0
    igamma igammac imag inner is_conj is_neg isfinite isinf isnan isneginf isposinf isreal item kron lcm ldexp logaddexp
    logaddexp2 logdet logical_and logical_not logical_or logical_xor matmul matrix_exp maximum minimum mish moveaxis
    movedim msort mv native_channel_shuffle negative nextafter nonzero_static outer permute_copy polar positive rad2deg
    ravel real relu6 reshape_as resolve_conj resolve_neg row_stack rsub scaled_dot_product_attention select_copy
    select_scatter sgn signbit silu sinc slice_copy slice_scatter special_airy_ai special_bessel_j0 special_bessel_j1
    special_bessel_y0 special_bessel_y1 special_chebyshev_polynomial_t special_chebyshev_polynomial_u
    special_chebyshev_polynomial_v special_chebyshev_polynomial_w special_entr special_erfcx
    special_hermite_polynomial_h special_hermite_polynomial_he special_i0e special_i1 special_i1e
    special_laguerre_polynomial_l special_legendre_polynomial_p special_log_ndtr special_modified_bessel_i0
    special_modified_bessel_i1 special_modified_bessel_k0 special_modified_bessel_k1 special_ndtr special_ndtri
    special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 special_shifted_chebyshev_polynomial_t
    special_shifted_chebyshev_polynomial_u special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w
    special_spherical_bessel_j0 special_xlog1py special_zeta split_copy split_with_sizes_copy square squeeze_copy
    swapaxes swapdims t_copy take_along_dim tile trace transpose_copy trapezoid trapz type_as unbind_copy unflatten
    unfold_copy unsafe_chunk unsqueeze_copy vander vdot view_as view_as_complex view_as_real vsplit vstack xlogy
"""
_OUTPUTS = {
    "aminmax": ["min", "max"],
    "frexp": ["mantissa", "exponent"],
    "histogram": ["hist", "bin_edges"],
    "slogdet": ["sign", "logabsdet"],
}

same(*_PLAIN.split())
for _name, _outputs in _OUTPUTS.items():
    same(_name, out=_outputs)


@aten()
def block_diag(tensors: Sequence[Tensor]) -> Tensor:
    """Return the matrix that has `tensors` along its diagonal."""
    return OPERATORS["block_diag"].function(*tensors)
