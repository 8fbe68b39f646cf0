"""The ways in which ATB packs data: sequences end to end, NZ blocks, strided views, and floats inside integers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from atb_py._dtypes import numpy_dtype
from atb_py.onnx._sizes import Shape, Size
from atb_py.onnx._values import Value, arange, constant, longest, where


class Packed:
    """Sequences whose tokens lie end to end. ``width`` is no less than any of the lengths."""

    def __init__(self, lengths: Value, width: Size | None = None) -> None:
        self.lengths = lengths.to("int64")
        self.ends = self.lengths.cumsum()
        self.starts = self.ends - self.lengths
        self.width = longest(self.lengths) if width is None else width

    def locate(self, tokens: Size) -> tuple[Value, Value, Value]:
        """Return each token's sequence and position, and whether it has any: if not, both are 0."""
        token = arange(tokens)
        passed = (token[:, None] >= self.ends).sum()
        is_used = passed < self.lengths.shape[0]
        sequence = where(is_used, passed, 0)
        return sequence, where(is_used, token - self.starts.take(sequence), 0), is_used

    def present(self) -> Value:
        """[sequences, width]"""
        return arange(self.width) < self.lengths[:, None]

    def spread(self, x: Value) -> Value:
        """From [tokens, ...] to [sequences, width, ...]. What lies beyond a length is arbitrary."""
        return x.take((self.starts[:, None] + arange(self.width)).at_most(x.shape[0] - 1))

    def collect(self, x: Value, tokens: Size) -> Value:
        """The reverse, with zeros for the tokens that belong to no sequence."""
        sequence, position, is_used = self.locate(tokens)
        return zero_unless(is_used, x.merge(0, 1).take(sequence * x.shape[1] + position))


def zero_unless(condition: Value, x: Value) -> Value:
    """The condition covers the leading axes."""
    return where(condition.reshape(*condition.shape, *[1] * (x.ndim - condition.ndim)), x, 0)


def cut(x: Value, lengths: Sequence[int]) -> list[Value]:
    return [x[start:stop] for start, stop in itertools.pairwise([0, *itertools.accumulate(lengths)])]


def nz_block(x: Value) -> int:
    return 32 // numpy_dtype(x.dtype).itemsize


def from_nz(x: Value) -> Value:
    """From [batch, columns / block, rows, block] to [batch, rows, columns]."""
    return x.swap(1, 2).merge(2)


def to_nz(x: Value, block: Size) -> Value:
    return x.reshape(*x.shape[:2], -1, block).swap(1, 2)


def as_nd(matrices: Value) -> Value:
    """An NZ tensor is declared either by its own shape, of rank 4, or by that of its matrices."""
    if matrices.format != "fractal_nz":
        return matrices
    if matrices.ndim == 4:
        return from_nz(matrices)
    (rows, columns), block = matrices.shape[-2:], nz_block(matrices)
    return from_nz(matrices.reshape(-1, columns // block, rows, block)).reshape(*matrices.shape)


def strided(x: Value, shape: Shape, strides: Any, offset: Any) -> Value:
    """Return the view of the memory of ``x``. The strides and the offset are vectors: lists, or values."""
    positions = constant(0) + offset[0]
    for axis, size in enumerate(shape):
        positions = positions[..., None] + arange(size) * strides[axis]
    return x.reshape(-1).take(positions)


def unpacked_scale(scale: Value) -> Value:
    """A 64-bit scale holds a float32's bits in its low half. Opset 18 has no cast that keeps bits."""
    if scale.dtype == "float32":
        return scale
    bits = scale.to("int64") % 2**32
    exponent = bits // 2**23 % 256
    mantissa = bits % 2**23 + where(exponent > 0, constant(2**23), 0)
    powers = constant([2.0 ** (max(field, 1) - 150) for field in range(256)], "float64")
    return (powers.take(exponent) * where(bits >= 2**31, -mantissa, mantissa)).to("float32")
