"""The arrays that a graph's function passes to operations, besides its inputs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from atb_py._interop import is_torch
from atb_py._snapshot import bytes_of, live_array
from atb_py._tensor import Tensor

_FINGERPRINT_BYTES = 1 << 12


class Constants:
    """Numbers each captured array once, by the id of its traced tensor."""

    def __init__(self) -> None:
        self._ids: dict[Hashable, int] = {}
        self._fingerprints: dict[int, bytes] = {}
        self.values: dict[int, Any] = {}

    def find(self, value: Any) -> int | None:
        return self._ids.get(_identity(value))

    def add(self, id: int, value: Any) -> None:
        self._ids[_identity(value)] = id
        self._fingerprints[id] = _fingerprint(value)
        self.values[id] = value

    def has_changed(self, id: int) -> bool:
        return _fingerprint(self.values[id]) != self._fingerprints[id]

    def shares_memory(self, id: int) -> bool:
        span = _span(self.values[id])
        return any(_overlap(span, _span(value)) for other, value in self.values.items() if other != id)

    def made_by_function(self, candidates: Sequence[int], outside: Callable[[], Sequence[Any]]) -> list[int]:
        """Return those arrays that nothing else holds, and that are no view of one from ``outside``."""
        alone = _reference_count({0: object()}, 0)
        unheld = [id for id in candidates if _span(self.values[id]) and _reference_count(self.values, id) == alone]
        spans = [_span(array) for array in outside()] if unheld else []
        return [id for id in unheld if not any(_overlap(_span(self.values[id]), span) for span in spans)]


def pinned(value: Any) -> Any:
    """Return what the graph holds: an array itself, but its own list of arrays, which the user may go on to change."""
    return [pinned(item) for item in value] if isinstance(value, (list, tuple)) else live_array(value)


def _identity(value: Any) -> Hashable:
    return tuple(map(_identity, value)) if isinstance(value, list) else id(value)


def _reference_count(holder: Mapping[int, Any], key: int) -> int:
    return sys.getrefcount(holder[key])


def _fingerprint(value: Any) -> bytes:
    """All of a small array, and an even sample of a large one. The step is odd, to meet each byte of an element."""
    memory = bytes_of(value)
    return b"" if memory is None else memory[:: memory.size // _FINGERPRINT_BYTES | 1].tobytes()


def _span(array: Any) -> range:
    """Return the addresses of the allocation that an array lies in, if they are known."""
    if isinstance(array, Tensor):
        return range(array.data_ptr(), array.data_ptr() + array.nbytes)
    if is_torch(array) and sys.modules["torch"]._C._has_storage(array):
        storage = array.untyped_storage()
        return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    if not isinstance(array, np.ndarray):
        return range(0)
    reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
    start = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    return range(start, start + sum(map(abs, reaches)) + array.itemsize)


def _overlap(left: range, right: range) -> bool:
    return left.start < right.stop and right.start < left.stop
