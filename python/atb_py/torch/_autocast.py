"""``torch.autocast("npu")``, which follows CUDA's policy for the common operators."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

_IN_LOW_PRECISION = """
    addbmm addmm addmv baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d.input conv_transpose3d.input
    convolution einsum linear matmul mm mv prelu scaled_dot_product_attention
"""
_IN_FLOAT32 = """
    binary_cross_entropy_with_logits cosine_similarity cross_entropy_loss cumsum exp group_norm huber_loss kl_div
    l1_loss layer_norm linalg_vector_norm log log1p log_softmax.int logsumexp mse_loss nll_loss pow.Tensor_Scalar
    pow.Tensor_Tensor prod reciprocal rsqrt smooth_l1_loss softmax.int softplus sum sum.dim_IntList
"""
_libraries: list[Any] = []  # A registration ends with its library.


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, list):
        return [_cast(item, dtype) for item in value]
    is_eligible = isinstance(value, torch.Tensor) and not value.is_cpu and value.is_floating_point()
    return value.to(dtype) if is_eligible and value.dtype != torch.float64 else value


def _run(name: str, dtype: torch.dtype | None, *args: Any, **kwargs: Any) -> Any:
    dtype = dtype or torch.get_autocast_dtype("npu")
    base, _, overload = name.partition(".")
    internals: Any = torch._C
    with internals._ExcludeDispatchKeyGuard(internals.DispatchKeySet(internals.DispatchKey.AutocastPrivateUse1)):
        operator = getattr(getattr(torch.ops.aten, base), overload or "default")
        return operator(*_cast(list(args), dtype), **{key: _cast(value, dtype) for key, value in kwargs.items()})


def register() -> None:
    _libraries.extend(torch.library.Library(space, "IMPL", "AutocastPrivateUse1") for space in ("_", "aten"))  # type: ignore[no-untyped-call]
    everything, aten = _libraries
    everything.fallback(torch.library.fallthrough_kernel)
    for names, dtype in ((_IN_LOW_PRECISION, None), (_IN_FLOAT32, torch.float32)):
        for name in names.split():
            aten.impl(name, partial(_run, name, dtype))
