"""torch_npu's storage formats. They never change a tensor's values, so here a format is only a label on the storage."""

from __future__ import annotations

from enum import IntEnum

import torch

from atb_py._dtypes import FORMAT_CODES

Format = IntEnum("Format", {name.upper(): code for name, code in FORMAT_CODES.items()})  # type: ignore[misc]


def _require_npu(tensor: torch.Tensor, function: str) -> None:
    if tensor.device.type != "npu":
        raise RuntimeError(f"{function}: the tensor is on {tensor.device}; use .npu()")


def get_npu_format(tensor: torch.Tensor) -> Format:
    _require_npu(tensor, "get_npu_format")
    return getattr(tensor.untyped_storage(), "_npu_format", Format(FORMAT_CODES["nd"]))


def npu_format_cast(tensor: torch.Tensor, acl_format: int) -> torch.Tensor:
    _require_npu(tensor, "npu_format_cast")
    wanted = Format(acl_format)
    if wanted == get_npu_format(tensor):
        return tensor
    result = tensor.clone(memory_format=torch.contiguous_format)
    result.untyped_storage()._npu_format = wanted  # type: ignore[attr-defined]
    return result
