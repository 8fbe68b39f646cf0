"""Inputs for comparing a PyTorch operator on the CPU and on the npu device."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from atb_py._dtypes import FORMAT_CODES, FORMAT_NAMES, dtype_name, format_name
from atb_py._errors import param_error
from atb_py._tensor import to_shape

if TYPE_CHECKING:
    import torch


def make_tensor_pair(item: Sequence[Any], low: float = 0, high: float = 1) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a random CPU tensor and a copy on the npu device, which this enables. ``torch.manual_seed`` applies.

    Args:
        item: ``(dtype, format, shape)``. The dtype is NumPy's, PyTorch's or a name. The format is a name or ACL's
            number, such as 0 for NCHW, 2 for ND and 29 for FRACTAL_NZ; -1 leaves the default.
        low: The values are uniform from this...
        high: ...up to this, which integers stay below.
    """
    from atb_py.torch import _device, _formats  # It says what to install if PyTorch is absent.

    if not isinstance(item, Sequence) or len(item) != 3:
        raise param_error(f"make_tensor_pair: the item is {item!r}; use (dtype, format, shape)")
    import torch

    dtype, shape = getattr(torch, dtype_name(item[0])), to_shape(item[2])
    code = FORMAT_CODES[format_name(FORMAT_NAMES.get(item[1], item[1]))]
    if dtype == torch.bool:
        on_cpu = torch.rand(shape) < 0.5
    elif dtype.is_floating_point or dtype.is_complex:
        on_cpu = torch.empty(shape, dtype=torch.cdouble if dtype.is_complex else torch.double).uniform_(low, high)
    else:
        on_cpu = torch.randint(math.ceil(low), math.ceil(high), shape)
    _device.enable_npu()
    formats = _formats if _device.is_emulated() else sys.modules["torch_npu"]
    on_npu = on_cpu.to(dtype).to("npu")
    return on_cpu.to(dtype), on_npu if code < 0 else formats.npu_format_cast(on_npu, code)
