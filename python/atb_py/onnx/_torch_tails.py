"""Those of PyTorch's functions whose tails its exporter, or ONNX Runtime's Sigmoid, would lose."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _log1p(x: Tensor) -> Tensor:
    """The last factor makes up for the rounding of 1 + x."""
    total = x + 1
    return torch.where((total == 1) | (x == torch.inf), x, total.log() * (x / (total - 1)))


def _expm1(x: Tensor) -> Tensor:
    half_angle = (x / 2).tanh()
    return torch.where(x.abs() < 0.5, 2 * half_angle / (1 - half_angle), x.exp() - 1)


def _log_sigmoid(x: Tensor) -> Tensor:
    return x.clamp(max=0) - _log1p((-x.abs()).exp())


def _in_float32(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Or in float64, for such an input."""
    return lambda x: function(x.to(torch.promote_types(x.dtype, torch.float32))).to(torch.result_type(x, 1.0))


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.sigmoid.default: _in_float32(lambda x: ((-x).exp() + 1).reciprocal()),
    torch.ops.aten.silu.default: _in_float32(lambda x: x / ((-x).exp() + 1)),
    torch.ops.aten.log1p.default: _in_float32(_log1p),
    torch.ops.aten.expm1.default: _in_float32(_expm1),
    torch.ops.aten.log_sigmoid.default: _in_float32(_log_sigmoid),
}
