"""The ways in which ATB packs data: sequences end to end, NZ blocks, strided views, and floats inside integers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from atb_py._dtypes import numpy_dtype
from atb_py.onnx._guards import require_at_most, require_equal
from atb_py.onnx._operators.checks import require, require_shape
from atb_py.onnx._sizes import Shape, Size, product
from atb_py.onnx._values import Value, arange, concat, constant, longest, where


class Packed:
    """Sequences whose tokens lie end to end. The model fails unless they fit the tensors that they are used on.

    Args:
        lengths: One for each sequence.
        name: Of the input that gave the lengths.
        width: A limit for the lengths, to which the sequences are padded. By default the longest sets it.
    """

    def __init__(self, lengths: Value, name: str, width: Size | None = None) -> None:
        self.lengths, self._name, self._width = lengths.to("int64"), name, width
        require(self.lengths >= 0, f"{name} must give no negative length")
        if width is not None:
            self.require_each_within(width)
        self.ends = self.lengths.cumsum()
        self.starts = self.ends - self.lengths

    @cached_property
    def width(self) -> Size:
        return longest(self.lengths) if self._width is None else self._width

    def require_each_within(self, tokens: Size) -> None:
        require(self.lengths <= tokens, f"{self._name} must give no length above {tokens}")

    def require_within(self, tokens: Size) -> None:
        require(self.ends <= tokens, f"{self._name} must ask for at most {tokens} tokens in all")

    def require_total(self, tokens: Size) -> None:
        require(self.ends[-1].equals(tokens), f"{self._name} must add up to {tokens}")

    def locate(self, tokens: Size) -> tuple[Value, Value, Value]:
        """Return each token's sequence and position, and whether it has any: if not, both are 0."""
        self.require_within(tokens)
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
        self.require_within(x.shape[0])
        return x.take((self.starts[:, None] + arange(self.width)).at_most(x.shape[0] - 1))

    def collect(self, x: Value, tokens: Size) -> Value:
        """The reverse, with zeros for the tokens that belong to no sequence."""
        sequence, position, is_used = self.locate(tokens)
        return zero_unless(is_used, x.merge(0, 1).take(sequence * x.shape[1] + position))


def groups_of(ends: Value, name: str) -> Packed:
    """Return the sequences that end at these running totals."""
    ends = ends.to("int64")
    require(ends >= 0, f"{name} must not be negative")
    return Packed(ends - concat([constant([0]), ends])[: ends.shape[0]], name)


def zero_unless(condition: Value, x: Value) -> Value:
    """The condition covers the leading axes."""
    # Only the second choice keeps its -0.0, and ONNX Runtime would undo a Not by swapping the two.
    return where(condition.equals(False).reshape(*condition.shape, *[1] * (x.ndim - condition.ndim)), 0, x)


def last_writers(indices: Value, size: Size) -> Value:
    """Return, for each index, the last position on its row that holds the same. ONNX lets any such write win."""
    positions = arange(indices.shape[-1]).expand(*indices.shape)
    table = constant(0).expand(*indices.shape[:-1], size)
    return table.then("ScatterElements", indices.to("int64"), positions, axis=-1, reduction="max").take_along(indices)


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
    require_equal([rows], [rows // 16 * 16], f"the {rows} rows of an NZ matrix must be a multiple of 16")
    return from_nz(matrices.reshape(-1, columns // block, rows, block)).reshape(*matrices.shape)


def strided(x: Value, shape: Shape, strides: Value | Sequence[int], offset: Value | Sequence[int]) -> Value:
    """Return the view of the memory of ``x``."""
    elements, rule = product(x.shape), "the strides and the offset must not be negative, nor lead out of their tensor"
    if isinstance(strides, Value) and isinstance(offset, Value):
        require_shape([len(shape)], strides=strides)
        require_shape([1], offset=offset)
        # In float64 nothing wraps around, and a sum that is near the limit is exact.
        steps = concat([constant(size - 1)[None] for size in shape])
        spans = concat([offset.to("float64"), strides.to("float64") * steps])
        require((spans >= 0) & (spans.sum() < elements), rule)
    elif not isinstance(strides, Value) and not isinstance(offset, Value):
        last = sum(((size - 1) * stride for size, stride in zip(shape, strides, strict=True)), offset[0])
        require_at_most(last + 1, elements, rule)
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
    fraction = bits % 2**23
    mantissa = fraction + where(exponent > 0, constant(2**23), 0)
    powers = constant([2.0 ** (max(field, 1) - 150) for field in range(256)], "float64")
    magnitude = where(exponent.equals(255) & (fraction > 0), np.nan, powers.take(exponent) * mantissa)
    return (magnitude * (1 - bits // 2**31 * 2)).to("float32")
