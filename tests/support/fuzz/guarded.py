"""Memory that shows a stray access: a page that faults on one side, and known bytes on the other."""

import ctypes
import math
import mmap

import numpy as np

import atb_py
from atb_py._dtypes import numpy_dtype

FILLER = 0xFB
_PAGE = mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_BORROWS = atb_py.backend_info().borrows_host_memory


class Guarded:
    """A tensor whose first or last byte is next to a page that faults.

    Attributes:
        value: What an operation takes.
    """

    def __init__(self, desc, contents=None, *, at_end):
        dtype = numpy_dtype(desc.dtype)
        size = math.prod(desc.shape) * dtype.itemsize
        room = (size // _PAGE + 2) * _PAGE
        pages = np.frombuffer(mmap.mmap(-1, room + 2 * _PAGE, mmap.MAP_PRIVATE), np.uint8)
        address = pages.ctypes.data
        assert _mprotect(address, _PAGE, 0) == 0 == _mprotect(address + _PAGE + room, _PAGE, 0)
        self._bytes = pages[_PAGE:-_PAGE]
        self._bytes[:] = FILLER
        start = room - size if at_end else 0
        self._margin = self._bytes[:start] if at_end else self._bytes[size:]
        self._array = self._bytes[start : start + size].view(dtype).reshape(desc.shape)
        if contents is not None:
            self._array[...] = contents
        self._before = self._array.tobytes()
        self._desc = desc
        self.value = self._array if desc.format == "nd" else self.on_device()

    def on_device(self):
        if _BORROWS:
            return atb_py.Tensor._from_pointer(self._array.ctypes.data, self._desc, self._array)
        return atb_py.Tensor(self._array, self._desc.format)

    def is_unchanged(self):
        return np.asarray(self.value).tobytes() == self._before

    def margin_is_intact(self):
        return self._margin.tobytes().count(FILLER) == self._margin.size
