"""Tensors on the device, and their descriptors."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

import numpy as np

from atb_py._dtypes import DTYPE_CODES, DTYPE_NAMES, FORMAT_CODES, FORMAT_NAMES, dtype_name, format_name, numpy_dtype
from atb_py._errors import dtype_error, shape_error
from atb_py._interop import is_torch, to_numpy
from atb_py._native import core
from atb_py._streams import wait_for_memory
from atb_py._torch_guards import require_untracked

if TYPE_CHECKING:
    from numpy.typing import NDArray

Shape = tuple[int, ...]
RawDesc = tuple[Shape, int, int]


def to_shape(extents: Any) -> Shape:
    try:
        shape = tuple(map(operator.index, extents))
    except TypeError:
        raise shape_error(f"a shape is a sequence of integers, got {extents!r}") from None
    if any(abs(extent) >> 63 for extent in shape):
        raise shape_error(f"the shape {list(shape)} has an extent that does not fit 64 bits")
    return shape


def shape_argument(shape: tuple[Any, ...]) -> Shape:
    """Read the arguments of ``reshape(2, 3)`` or ``reshape((2, 3))``."""
    return to_shape(shape[0] if len(shape) == 1 and isinstance(shape[0], Iterable) else shape)


class _DescFields(NamedTuple):
    shape: Shape
    dtype: str
    format: str


class TensorDesc(_DescFields):
    """A tensor without its data.

    Attributes:
        shape: The extents.
        dtype: NumPy's name, such as ``"float32"``. The constructor also takes a dtype, or the ini's spelling.
        format: ``"nd"`` or ``"fractal_nz"``.
    """

    __slots__ = ()

    def __new__(cls, shape: Iterable[SupportsIndex], dtype: Any, format: str = "nd") -> TensorDesc:
        return super().__new__(cls, to_shape(shape), dtype_name(dtype), format_name(format))

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}" + ("" if self.format == "nd" else f" {self.format}")


EMPTY_DESC = TensorDesc((), "undefined", "undefined")


def to_raw(desc: TensorDesc) -> RawDesc:
    return desc.shape, DTYPE_CODES[desc.dtype], FORMAT_CODES[desc.format]


def from_raw(raw: RawDesc) -> TensorDesc:
    return TensorDesc._make((raw[0], DTYPE_NAMES[raw[1]], FORMAT_NAMES[raw[2]]))


def _values_of(source: Any, label: str) -> NDArray[Any]:
    if is_torch(source):
        require_untracked(source, label)
    return to_numpy(source, label)


class Tensor:
    """An array that lives on the device, so that no call has to copy it there.

    Args:
        array: Copied to the calling thread's device. NumPy's, PyTorch's, anything with DLPack, or nested lists.
        format: A label for the bytes as they are: nothing is rearranged. TransdataOperation converts.
        dtype: Converts the values first.
    """

    __slots__ = ("__weakref__", "_buffer", "_fill_count")
    _buffer: core.Buffer
    _fill_count: int  # Tells a trace of copy_from, since it cannot read the contents without waiting.

    def __init__(self, array: Any, format: str | None = None, *, dtype: Any = None) -> None:
        own_format = array.format if isinstance(array, Tensor) else "nd"
        values = _values_of(array, "Tensor: the array")
        if dtype is not None:
            values = values.astype(numpy_dtype(dtype), copy=False)
        self._buffer = core.Buffer(to_raw(TensorDesc(values.shape, values.dtype, format or own_format)))
        self._fill_count = 0
        self.copy_from(values)

    @classmethod
    def _wrap(cls, buffer: core.Buffer) -> Tensor:
        tensor = cls.__new__(cls)
        tensor._buffer, tensor._fill_count = buffer, 0
        return tensor

    @classmethod
    def _from_pointer(cls, address: int, desc: TensorDesc, owner: object, device: int | None = None) -> Tensor:
        """Wrap contiguous device memory, which stays valid for as long as ``owner`` lives."""
        return cls._wrap(core.Buffer(to_raw(desc), address, core.get_device() if device is None else device, owner))

    @classmethod
    def empty(cls, desc: TensorDesc) -> Tensor:
        """Allocate a tensor whose contents are unspecified."""
        if not isinstance(desc, TensorDesc):
            raise dtype_error(f"Tensor: needs a TensorDesc(shape, dtype), got {desc!r}")
        return cls._wrap(core.Buffer(to_raw(desc)))

    @classmethod
    def zeros(cls, desc: TensorDesc) -> Tensor:
        """Allocate a tensor of zeros."""
        tensor = cls.empty(desc)
        tensor._buffer.zero()
        return tensor

    @property
    def desc(self) -> TensorDesc:
        return from_raw(self._buffer.describe()[0])

    @property
    def shape(self) -> Shape:
        return self._buffer.describe()[0][0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return self.desc.dtype

    @property
    def format(self) -> str:
        return self.desc.format

    @property
    def nbytes(self) -> int:
        return self._buffer.describe()[2]

    @property
    def device(self) -> int:
        return self._buffer.describe()[3]

    def data_ptr(self) -> int:
        """Return the device address, which the host must not dereference."""
        return self._buffer.describe()[1]

    def numpy(self) -> NDArray[Any]:
        """Copy the bytes, as they are, to a new array, once the queued calls that write the tensor are done."""
        self._wait(to_write=False)
        array = np.empty(self.shape, numpy_dtype(self.dtype))
        self._buffer.copy_array(array, False)
        return array

    def copy_from(self, source: Any) -> None:
        """Replace the contents with those of an array or a Tensor of the same shape and dtype."""
        values = source if isinstance(source, Tensor) else _values_of(source, "Tensor.copy_from: the source")
        shape, dtype, _ = self.desc
        if values.shape != shape:
            raise shape_error(f"Tensor.copy_from: the source has shape {list(values.shape)}; use {list(shape)}")
        if dtype_name(values.dtype) != dtype:
            raise dtype_error(f"Tensor.copy_from: the source is {values.dtype}; use {dtype}")
        self._wait(to_write=True)
        self._fill_count += 1
        if not isinstance(values, Tensor):
            self._buffer.copy_array(np.ascontiguousarray(values, numpy_dtype(dtype)), True)
        elif values.format != self.format:
            raise dtype_error(f"Tensor.copy_from: the source has format {values.format}; use {self.format}")
        elif values.data_ptr() != self.data_ptr():
            values._wait(to_write=False)
            self._buffer.copy_buffer(values._buffer)

    def _wait(self, *, to_write: bool) -> None:
        _, address, size, _ = self._buffer.describe()
        wait_for_memory(address, size, to_write=to_write)

    def reshape(self, *shape: SupportsIndex | Iterable[SupportsIndex]) -> Tensor:
        """Return the same memory under another shape. One extent may be -1."""
        resolved = core.resolve_shape(self.shape, shape_argument(shape), "Tensor.reshape: the tensor")
        return self._from_pointer(self.data_ptr(), self.desc._replace(shape=resolved), self._buffer, self.device)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Tensor lives on the device, so an array of it is always a copy")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy(), self.format)

    def __repr__(self) -> str:
        return f"Tensor({self.desc}, device={self.device})"
