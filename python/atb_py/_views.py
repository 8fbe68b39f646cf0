"""Which bytes a strided view covers. Only addresses are compared, so the memory may be the device's."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from atb_py._interop import is_torch
from atb_py._tensor import Shape, Tensor


class _Layout(NamedTuple):
    address: int
    itemsize: int
    shape: Shape
    strides: Shape  # In bytes.


def _layout_of(view: Any) -> _Layout:
    """``view`` is an array of NumPy or PyTorch, a Tensor, or the address and the size of contiguous memory."""
    if isinstance(view, np.ndarray):
        return _Layout(view.ctypes.data, view.itemsize, view.shape, view.strides)
    if is_torch(view):
        itemsize = view.element_size()
        return _Layout(view.data_ptr(), itemsize, tuple(view.shape), tuple(step * itemsize for step in view.stride()))
    address, size = (view.data_ptr(), view.nbytes) if isinstance(view, Tensor) else view
    return _Layout(address, 1, (size,), (1,))


def _interpretation(view: Any) -> tuple[Any, ...]:
    flags = (view.is_conj(), view.is_neg()) if is_torch(view) else (False, False)
    return str(view.dtype).removeprefix("torch."), tuple(view.shape), *flags


def same_view(first: Any, second: Any) -> bool:
    """Return whether two arrays are the same values at the same addresses."""
    return _layout_of(first) == _layout_of(second) and _interpretation(first) == _interpretation(second)


def share_memory(first: Any, second: Any) -> bool:
    """Return whether any byte is in both. Views that interleave, such as the halves of each row, share none."""

    def outline(view: Any) -> Any:
        address, itemsize, shape, strides = _layout_of(view)
        interface = {"version": 3, "data": (address, True), "typestr": f"|V{itemsize}"}
        return np.asarray(SimpleNamespace(__array_interface__=interface | {"shape": shape, "strides": strides}))

    return bool(np.shares_memory(outline(first), outline(second)))


def overlaps_itself(view: Any) -> bool:
    """Return whether two elements share a byte, as those of an expanded array or of a sliding window do."""
    _, itemsize, shape, strides = _layout_of(view)
    axes = sorted((abs(stride), extent) for stride, extent in zip(strides, shape, strict=True) if extent > 1)
    reach, is_nested = itemsize, True
    for stride, extent in axes:
        is_nested &= stride >= reach
        reach += (extent - 1) * stride
    if is_nested or 0 in shape:
        return False
    if np.prod(shape, dtype=float) * itemsize > reach:
        return True
    # The axes interleave, which only as_strided can bring about.
    offsets = np.zeros(1, np.int64)
    for stride, extent in axes:
        offsets = np.add.outer(np.arange(extent) * stride, offsets).ravel()
    return bool((np.diff(np.sort(offsets)) < itemsize).any())
