"""Which bytes a strided view covers. Comparisons use only addresses, so there the memory may be the device's."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from atb_py._interop import is_torch
from atb_py._tensor import Shape, Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CHECKSUM_COLUMNS = 1021  # A prime, so that moving an array's rows moves words to other columns.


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
    return bool(np.shares_memory(elements_of(first), elements_of(second)))


def span_of(view: Any) -> range:
    """Return the addresses from the lowest element to the end of the highest."""
    address, itemsize, shape, strides = _layout_of(view)
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    start = address + sum(reach for reach in reaches if reach < 0)
    return range(start, start + sum(map(abs, reaches)) + itemsize)


def elements_of(view: Any) -> NDArray[np.void]:
    """Return the same memory as NumPy's array of untyped elements."""
    return _array_at(_layout_of(view), view)


def bytes_of(view: Any) -> NDArray[np.uint8]:
    """Return the memory of ``span_of``."""
    span = span_of(view)
    return _array_at(_Layout(span.start, 1, (len(span),), (1,)), view).view(np.uint8)


def _array_at(layout: _Layout, owner: Any) -> NDArray[Any]:
    is_read_only = isinstance(owner, np.ndarray) and not owner.flags.writeable
    interface = {"version": 3, "data": (layout.address, is_read_only), "typestr": f"|V{layout.itemsize}"}
    interface |= {"shape": layout.shape, "strides": layout.strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def checksum(view: Any, most_bytes: int) -> bytes:
    """Sum a host array's memory, or evenly spaced rows of it if it has more bytes. A hash would take far longer."""
    memory, row_bytes = bytes_of(view), _CHECKSUM_COLUMNS * 8
    if memory.size <= 2 * row_bytes:
        return elements_of(view).tobytes()
    # The end is kept as it is, since an even number of flipped signs may leave a sum unchanged.
    row_count = memory.size // row_bytes - 1
    summed, end = np.split(memory, [row_count * row_bytes])
    rows = summed.view(np.uint64).reshape(row_count, _CHECKSUM_COLUMNS)
    sums: NDArray[np.uint64] = rows[:: -(-memory.size // most_bytes)].sum(axis=0)
    return sums.tobytes() + end.tobytes()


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
