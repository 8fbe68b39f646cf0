"""NumPy views of other libraries' arrays, and back. Nothing here imports those libraries."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from atb_py._dtypes import numpy_dtype
from atb_py._errors import AtbError, memory_layout_error, shape_error
from atb_py._native import core

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DLPACK_UINT, _DLPACK_BFLOAT = 1, 4


def is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


class _Relabelled:
    """Exports an array by DLPack with another dtype code, since NumPy handles bfloat16 only as uint16."""

    def __init__(self, array: Any, old_code: int, new_code: int, *, forbid_copy: bool = False) -> None:
        self._array = array
        self._forbid_copy = forbid_copy
        self._codes = old_code, new_code
        self.changed = False

    def __dlpack__(self, **options: Any) -> Any:
        if self._forbid_copy and "copy" in options:  # If the producer lacks the options, NumPy asks again without.
            options["copy"] = False
        capsule = self._array.__dlpack__(**options)
        self.changed = core.relabel_dlpack(capsule, *self._codes)
        return capsule

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


def from_dlpack(value: Any, label: str, *, written: bool = False) -> NDArray[Any]:
    """Return the values of anything that speaks DLPack; if they are to be ``written``, its very memory."""
    exporter = _Relabelled(value, _DLPACK_BFLOAT, _DLPACK_UINT, forbid_copy=written)
    try:
        array = np.from_dlpack(exporter)
        # A producer may copy though told not to. Two live copies cannot have one address.
        if written and array.size > 0 and np.from_dlpack(exporter).ctypes.data != array.ctypes.data:
            raise BufferError("it exports a copy")
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        verb, cure = ("written", "host memory that is exported without a copy") if written else ("read", "host memory")
        raise memory_layout_error(f"{label} cannot be {verb} through DLPack ({error}); pass {cure}") from error
    return array.view(numpy_dtype("bfloat16")) if exporter.changed else array


def base_array(array: NDArray[Any], label: str) -> NDArray[Any]:
    """Return a subclass's memory as a plain array, unless that would change its meaning."""
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise memory_layout_error(f"{label} has masked elements, but ATB knows no masks; use .filled() or .data")
    return np.asarray(array)


def like(model: Any, array: NDArray[Any]) -> Any:
    """Return the array as one of the library that made ``model``, or as it is if that has no ``from_dlpack``."""
    if hasattr(model, "__array_namespace__"):
        library = model.__array_namespace__()
    else:
        library = sys.modules.get(type(model).__module__.partition(".")[0])
    if library is None or not hasattr(library, "from_dlpack"):
        return array
    if array.dtype.name == "bfloat16":
        return library.from_dlpack(_Relabelled(array.view(np.uint16), _DLPACK_UINT, _DLPACK_BFLOAT))
    return library.from_dlpack(array)


def to_numpy(value: Any, label: str) -> NDArray[Any]:
    """Return the values of any array or nested list, as a view where that is possible."""
    if is_torch(value):
        value = value.detach().resolve_conj().resolve_neg().cpu()
    if isinstance(value, np.ndarray):
        return base_array(value, label)
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value, label)
    try:
        return np.asarray(value)
    except AtbError:
        raise
    except ValueError:
        raise shape_error(f"{label} is a list whose rows differ in length") from None
