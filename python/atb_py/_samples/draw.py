"""What samples are made from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atb_py._dtypes import numpy_dtype
from atb_py._tensor import Tensor
from atb_py.testing._precision import Precision

Array = NDArray[Any]


class Sample(NamedTuple):
    """One call.

    Attributes:
        inputs: Arrays, lists of arrays, None, or a Tensor where the format is NZ.
        precision: ATB's standard for the results.
        unspecified: The positions of outputs whose contents ATB leaves open.
    """

    param: dict[str, Any]
    inputs: list[Any]
    precision: Precision = "float"
    unspecified: tuple[int, ...] = ()


class Draw:
    """Seeded arrays. NumPy has frozen RandomState's stream, and no value passes through the machine's libm."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.RandomState(seed)

    def floats(self, *shape: int, dtype: str = "float32", low: float = -1, high: float = 1) -> Array:
        steps = self._random.randint(0, 4096, shape, np.int16).astype(np.float32)
        return (steps * np.float32((high - low) / 4096) + np.float32(low)).astype(numpy_dtype(dtype))

    def f16(self, *shape: int, low: float = -1, high: float = 1) -> Array:
        return self.floats(*shape, dtype="float16", low=low, high=high)

    def bf16(self, *shape: int, low: float = -1, high: float = 1) -> Array:
        return self.floats(*shape, dtype="bfloat16", low=low, high=high)

    def ints(self, *shape: int, low: int = 0, high: int, dtype: str = "int32") -> Array:
        return np.asarray(self._random.randint(low, high, shape, np.dtype(dtype)))

    def i8(self, *shape: int) -> Array:
        return np.array(np.frombuffer(self._random.bytes(int(np.prod(shape))), np.int8).reshape(shape))

    def distinct(self, count: int, among: int) -> Array:
        return self._random.permutation(among)[:count].astype(np.int32)

    def untied(self, rows: int, columns: int) -> Array:
        """Values in (0, 1], of which no two in a row are equal: ATB leaves the order of ties open."""
        return np.asarray(np.stack([self.distinct(columns, 1024) + 1 for _ in range(rows)]) / 1024, np.float16)


Table = dict[str, Callable[[Draw], Sample]]


def exact(param: dict[str, Any], *inputs: Any) -> Sample:
    return Sample(param, list(inputs), "exact")


def rounded(param: dict[str, Any], *inputs: Any) -> Sample:
    return Sample(param, list(inputs), "float")


def quantising(param: dict[str, Any], *inputs: Any) -> Sample:
    return Sample(param, list(inputs), "quantising")


def i32(*values: Any) -> Array:
    return np.array(values, np.int32)


def i64(*values: Any) -> Array:
    return np.array(values, np.int64)


def nz(array: Array) -> Tensor:
    return Tensor(array, "fractal_nz")
