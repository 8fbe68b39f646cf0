"""Which library an array belongs to. A graph's function can tell, so it is traced for each kind."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from atb_py._dtypes import numpy_dtype
from atb_py._interop import is_torch
from atb_py._tensor import Tensor


def kind_of(value: object) -> type:
    """Return ``np.ndarray``, ``torch.Tensor`` or ``Tensor``; ``object`` for a descriptor or anything else."""
    if isinstance(value, np.ndarray):
        return np.ndarray
    if is_torch(value):
        torch_tensor: type = sys.modules["torch"].Tensor
        return torch_tensor
    if isinstance(value, Tensor):
        return Tensor
    traced_kind: type = getattr(value, "_kind", object)
    return traced_kind


def dtype_of_kind(kind: type, name: str) -> Any:
    """Return what ``dtype`` gives on an array of this kind."""
    if kind is np.ndarray:
        return numpy_dtype(name)
    if kind in (Tensor, object):
        return name
    return getattr(sys.modules["torch"], name)
