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

    def __init__(self, array: Any, old_code: int, new_code: int) -> None:
        self._array = array
        self._codes = old_code, new_code
        self.changed = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._array.__dlpack__(**options)
        self.changed = core.relabel_dlpack(capsule, *self._codes)
        return capsule

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


def from_dlpack(value: Any, label: str) -> NDArray[Any]:
    """Return a view of anything that speaks DLPack."""
    exporter = _Relabelled(value, _DLPACK_BFLOAT, _DLPACK_UINT)
    try:
        array = np.from_dlpack(exporter)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise memory_layout_error(f"{label} cannot be read through DLPack ({error}); pass host memory") from error
    return array.view(numpy_dtype("bfloat16")) if exporter.changed else array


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
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        return from_dlpack(value, label)
    try:
        return np.asarray(value)
    except AtbError:
        raise
    except ValueError:
        raise shape_error(f"{label} is a list whose rows differ in length") from None
