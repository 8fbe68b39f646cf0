"""Objects whose state is no set of references: operations, generators of random numbers, and arrays."""

from __future__ import annotations

import copy
import pickle
import random
import sys
from abc import ABC, abstractmethod
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from atb_py._interop import is_torch
from atb_py._operation import Operation

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Contents(ABC):
    def __init__(self, live: Any) -> None:
        self.live = live

    @abstractmethod
    def has_changed(self) -> bool: ...

    @abstractmethod
    def earlier(self) -> Any:
        """Return a new object with the recorded state."""


class OperationContents(Contents):
    def __init__(self, live: Operation) -> None:
        super().__init__(live)
        self._saved = copy.copy(live)

    def has_changed(self) -> bool:
        return self.live._program is not self._saved._program

    def earlier(self) -> Operation:
        return copy.copy(self._saved)


class RandomState(Contents):
    def __init__(self, live: Any) -> None:
        super().__init__(live)
        self._saved = self._read()

    @staticmethod
    def describes(value: object) -> bool:
        numpy_random, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
        if numpy_random is not None and type(value) in (numpy_random.Generator, numpy_random.RandomState):
            return True
        return type(value) is random.Random or (torch is not None and type(value) is torch.Generator)

    def _read(self) -> bytes:
        is_torch_generator = hasattr(self.live, "initial_seed")
        return bytes(self.live.get_state().numpy()) if is_torch_generator else pickle.dumps(self.live)

    def has_changed(self) -> bool:
        return self._read() != self._saved

    def earlier(self) -> Any:
        if not hasattr(self.live, "initial_seed"):
            return pickle.loads(self._saved)
        torch = sys.modules["torch"]
        state = torch.frombuffer(bytearray(self._saved), dtype=torch.uint8)
        return torch.Generator(self.live.device).set_state(state)


def bytes_of(array: Any) -> NDArray[np.uint8] | None:
    """Return a view of an array's memory, if that is one run of plain bytes on the host."""
    if type(array) is np.ndarray and array.flags.c_contiguous and not array.dtype.hasobject:
        return array.reshape(-1).view(np.uint8)
    torch = sys.modules.get("torch")
    if torch is None or type(array) not in (torch.Tensor, torch.nn.Parameter):
        return None
    try:
        if not array.is_contiguous() or array.is_quantized:
            return None
        view: NDArray[np.uint8] = array.detach().view(-1).view(torch.uint8).numpy()
    except (RuntimeError, TypeError):  # Sparse, conjugated, on another device, or without storage.
        return None
    return view


class ArrayContents(Contents):
    """A graph holds the arrays that its nodes use, but what its function computes from one is fixed when it is made."""

    def __init__(self, live: Any, memory: NDArray[np.uint8]) -> None:
        super().__init__(live)
        self.memory = memory
        self.saved = memory.tobytes()

    def has_changed(self) -> bool:
        return self.memory.tobytes() != self.saved

    def earlier(self) -> Any:
        twin = self.live.detach().clone() if is_torch(self.live) else self.live.copy()
        memory = bytes_of(twin)
        assert memory is not None
        memory[:] = np.frombuffer(self.saved, np.uint8)
        earlier_arrays.get().append((self, twin, memory))
        return twin


# While a function runs on copies of arrays: each one's record, the copy and its memory.
earlier_arrays: ContextVar[list[tuple[ArrayContents, Any, NDArray[np.uint8]]]] = ContextVar("earlier_arrays")


def live_array(value: Any) -> Any:
    """From a copy with earlier contents, or a view of one, return the same part of the array itself."""
    copies = earlier_arrays.get([])
    if not copies or not (isinstance(value, np.ndarray) or (is_torch(value) and value.is_cpu)):
        return value
    address = value.data_ptr() if is_torch(value) else value.ctypes.data
    for contents, twin, memory in copies:
        offset = address - memory.ctypes.data
        # A copy that the function has written holds values that only this trace has.
        if not 0 <= offset < memory.size or memory.tobytes() != contents.saved:
            continue
        if value is twin:
            return contents.live
        if not is_torch(value):
            return np.ndarray(value.shape, value.dtype, contents.memory, offset, value.strides)
        rest = sys.modules["torch"].frombuffer(contents.memory, dtype=value.dtype, offset=offset)
        return rest.as_strided(value.shape, value.stride())
    return value
