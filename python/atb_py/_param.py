"""Parameters on their way to JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import Enum
from typing import Any, ClassVar

import numpy as np

from atb_py._dtypes import DTYPE_CODES, dtype_name, is_torch_dtype
from atb_py._errors import AtbError, param_error


class Param:
    """The base of the classes in ``atb_py.params``. ``Operation`` checks the values."""

    __slots__: tuple[str, ...] = ()
    operation_name: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, with nested parameters as dictionaries too."""
        fields = {name: getattr(self, name) for name in self._field_names()}
        return {name: value.to_dict() if isinstance(value, Param) else value for name, value in fields.items()}

    def to_json(self) -> str:
        return to_json(self, type(self).__name__).decode()

    @classmethod
    def _field_names(cls) -> list[str]:
        return [name for base in reversed(cls.__mro__) for name in vars(base).get("__slots__", ())]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        """Show the fields that differ from their defaults."""
        defaults = type(self)()
        fields = []
        for name in self._field_names():
            value = getattr(self, name)
            if repr(value) != repr(getattr(defaults, name)):
                fields.append(f"{name}={(value.name if isinstance(value, Enum) else value)!r}")
        return f"{type(self).__qualname__}({', '.join(fields)})"


ParamLike = Param | Mapping[str, Any] | str | bytes


def _plain(value: Any) -> Any:
    if isinstance(value, Param):
        return value.to_dict()
    if isinstance(value, (np.dtype, type)) or is_torch_dtype(value):
        return DTYPE_CODES[dtype_name(value)]
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist") and not isinstance(plain := value.tolist(), type(value)):
        return plain
    raise TypeError(f"{value!r:.60} is of type {type(value).__name__}; use numbers, strings, lists and dictionaries")


_ENCODER = json.JSONEncoder(default=_plain, separators=(",", ":"))


def to_json(param: ParamLike | None, operation: str) -> bytes:
    """Return the parameter as JSON in UTF-8. The C++ side judges what it says."""
    try:
        if isinstance(param, (bytes, bytearray)):
            param = param.decode(json.detect_encoding(param))
        return (param if isinstance(param, str) else _ENCODER.encode({} if param is None else param)).encode()
    except RecursionError:
        raise param_error(f"{operation}: the parameter is nested too deeply") from None
    except (TypeError, ValueError) as error:
        reason = error.message if isinstance(error, AtbError) else error
        raise param_error(f"{operation}: the parameter cannot be read: {reason}") from None
