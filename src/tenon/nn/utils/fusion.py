"""Folds a batch norm's running statistics into the layer before it."""

from __future__ import annotations

import copy
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter


def fuse_conv_bn_eval(conv: Module, bn: Module, transpose: bool = False) -> Any:
    """Return a copy of `conv` that computes `bn(conv(x))`. `transpose` says that it is a transposed convolution."""
    if conv.training or bn.training or bn.running_mean is None:
        raise ArgumentError(
            "to be fused, both layers must be in eval() mode, and the norm must have running statistics"
        )
    fused = copy.deepcopy(conv)
    statistics = bn.running_mean, bn.running_var, bn.eps
    fused.weight, fused.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, bn.weight, bn.bias, transpose)
    return fused


def fuse_linear_bn_eval(linear: Module, bn: Module) -> Any:
    """Return a copy of `linear` that computes `bn(linear(x))`."""
    return fuse_conv_bn_eval(linear, bn)


@no_grad()
def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """Return the weight and bias of `fuse_conv_bn_eval`, from the two layers' tensors."""
    scale = (1 if bn_w is None else bn_w) / (bn_rv + bn_eps).sqrt()
    weight = conv_w * scale.reshape(-1, *[1] * (conv_w.ndim - 1 - transpose))
    bias = ((0 if conv_b is None else conv_b) - bn_rm) * scale + (0 if bn_b is None else bn_b)
    return Parameter(weight.to(conv_w.dtype), conv_w.requires_grad), Parameter(
        bias.to(conv_w.dtype), conv_w.requires_grad if conv_b is None else conv_b.requires_grad
    )


def fuse_linear_bn_weights(
    linear_w: Tensor, linear_b: Tensor | None, bn_rm: Tensor, bn_rv: Tensor, bn_eps: float, bn_w: Tensor, bn_b: Tensor
) -> tuple[Parameter, Parameter]:
    """Return the weight and bias of `fuse_linear_bn_eval`, from the two layers' tensors."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)
