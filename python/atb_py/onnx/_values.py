"""Tensors of the model being written, with NumPy's manners. Each knows its dtype and its shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir as ir

from atb_py._tensor import TensorDesc
from atb_py.onnx._builder import builder, onnx_type
from atb_py.onnx._guards import guarded, require_at_most, require_equal
from atb_py.onnx._sizes import Dynamic, Shape, Size, broadcast, example, product, resolve, same

# ATB computes in float32, and runtimes have few kernels for the narrow types.
_WIDE = {"float16": "float32", "bfloat16": "float32", "int8": "int32", "uint8": "int32", "uint32": "int64"}


def _binary(op_type: str, dtype: str | None = None, *, swapped: bool = False) -> Callable[[Value, Any], Value]:
    return lambda a, b: elementwise(op_type, *((b, a) if swapped else (a, b)), dtype=dtype)


@dataclass(frozen=True, eq=False)
class Value:
    """Arithmetic widens its operands, so a result is rounded only by ``to``. An NZ value has its bytes' order."""

    raw: ir.Value
    dtype: str
    shape: Shape
    format: str = "nd"

    __add__, __radd__ = _binary("Add"), _binary("Add", swapped=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __floordiv__, __mod__ = _binary("Div"), _binary("Mod")  # Of integers, and // only where none is negative.
    __lt__, __le__ = _binary("Less", "bool"), _binary("LessOrEqual", "bool")
    __gt__, __ge__ = _binary("Greater", "bool"), _binary("GreaterOrEqual", "bool")
    __and__, __or__, equals = _binary("And"), _binary("Or"), _binary("Equal", "bool")
    at_least, at_most = _binary("Max"), _binary("Min")

    def __neg__(self) -> Value:
        return self.map("Neg")

    def __invert__(self) -> Value:
        return self.map("Not")

    def __matmul__(self, other: Value) -> Value:
        shape = *broadcast(self.shape[:-2], other.shape[:-2]), self.shape[-2], other.shape[-1]
        return self.wide().then("MatMul", other.wide(), shape=shape)

    def __getitem__(self, key: Any) -> Value:
        """Index by None, an ellipsis, integers, and slices that lie within their axes and count from the front."""
        items = list(key) if isinstance(key, tuple) else [key]
        if Ellipsis in items:
            at, others = items.index(Ellipsis), sum(item is not None for item in items) - 1
            items[at : at + 1] = [slice(None)] * (self.ndim - others)
        result, axis = self, 0
        for item in items:
            if item is None:
                shape = *result.shape[:axis], 1, *result.shape[axis:]
                result = result.then("Unsqueeze", builder().constant([axis]), shape=shape)
            elif isinstance(item, slice):
                result = result.crop(axis, 0 if item.start is None else item.start, item.stop)
            else:
                result = result.take(constant(item), axis)
            axis += not isinstance(item, int)
        return result

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def example(self) -> TensorDesc:
        return TensorDesc._make((tuple(map(example, self.shape)), self.dtype, self.format))

    def then(
        self, op_type: str, *others: Value | ir.Value, dtype: str = "", shape: Shape | None = None, **attributes: Any
    ) -> Value:
        """Return the output of a node whose first input this is; by default of the same dtype and shape."""
        inputs = [self.raw, *(other.raw if isinstance(other, Value) else other for other in others)]
        (output,) = builder().add(op_type, inputs, **attributes)
        return Value(output, dtype or self.dtype, self.shape if shape is None else shape)

    def map(self, op_type: str, **attributes: Any) -> Value:
        return self.wide().then(op_type, **attributes)

    def to(self, dtype: str) -> Value:
        return self if dtype == self.dtype else self.then("Cast", dtype=dtype, to=int(onnx_type(dtype)))

    def wide(self) -> Value:
        return self.to(_WIDE.get(self.dtype, self.dtype))

    def is_nan(self) -> Value:
        return self.map("IsNaN", dtype="bool")

    def reshape(self, *wanted: Size) -> Value:
        shape = resolve(self.shape, wanted)
        if same(shape, self.shape):
            return self
        require_equal([product(shape)], [product(self.shape)], f"shape {list(self.shape)} must fit {list(wanted)}")
        is_inferred = sum(isinstance(size, Dynamic) for size in shape) == 1
        target = [-1 if is_inferred and isinstance(size, Dynamic) else size for size in shape]
        return replace(self.then("Reshape", builder().sizes(target), shape=shape), format=self.format)

    def merge(self, first: int, last: int = -1) -> Value:
        """Make one axis of those from ``first`` to ``last``."""
        end = last % self.ndim + 1
        return self.reshape(*self.shape[:first], product(self.shape[first:end]), *self.shape[end:])

    def transpose(self, *axes: int) -> Value:
        if list(axes) == sorted(axes):
            return self
        return self.then("Transpose", shape=tuple(self.shape[axis] for axis in axes), perm=list(axes))

    def swap(self, a: int = -2, b: int = -1) -> Value:
        axes = list(range(self.ndim))
        axes[a], axes[b] = axes[b], axes[a]
        return self.transpose(*axes)

    def expand(self, *shape: Size) -> Value:
        return self.wide().then("Expand", builder().sizes(shape), shape=broadcast(self.shape, shape))

    def crop(self, axis: int, start: Size, stop: Size | None, length: Size | None = None) -> Value:
        stop = self.shape[axis] if stop is None else stop
        if same((start, stop), (0, self.shape[axis])):
            return self
        rule = f"axis {axis} of shape {list(self.shape)} must hold the range from {start} to {stop}"
        require_at_most(0, start, rule)
        require_at_most(stop, self.shape[axis], rule)
        bounds = (builder().sizes([size]) for size in (start, stop, axis))
        return self.then("Slice", *bounds, shape=self._with(axis, stop - start if length is None else length))

    def split(self, sizes: Sequence[Size], axis: int = -1) -> list[Value]:
        outputs = builder().add("Split", [self.raw, builder().sizes(sizes)], len(sizes), axis=axis)
        return [Value(raw, self.dtype, self._with(axis, size)) for raw, size in zip(outputs, sizes, strict=True)]

    def halves(self, axis: int = -1) -> list[Value]:
        return self.split([self.shape[axis] // 2] * 2, axis)

    def pad(self, axis: int, length: Size) -> Value:
        """Fill an axis out with zeros."""
        if same(length, self.shape[axis]):
            return self
        amounts, axes = builder().sizes([0, length - self.shape[axis]]), builder().constant([axis])
        wide = self.wide()
        return wide.then("Pad", amounts, constant(0, wide.dtype), axes, shape=self._with(axis, length))

    def take(self, indices: Value, axis: int = 0) -> Value:
        return self.then("Gather", indices.to("int64"), shape=self._with(axis, *indices.shape), axis=axis)

    def take_along(self, indices: Value) -> Value:
        """Choose along the last axis, row by row."""
        return self.then("GatherElements", indices.to("int64"), shape=indices.shape, axis=-1)

    def put(self, rows: Value, updates: Value, only: Value | None = None) -> Value:
        """Return this with the entries ``rows`` of its first axis replaced, where ``only`` holds. None may repeat."""
        rows, updates = _chosen(only, rows, updates)
        return self.then("ScatterND", rows.to("int64")[:, None], updates.to(self.dtype))

    def add_at(self, rows: Value, updates: Value, only: Value | None = None) -> Value:
        """Like ``put``, but it adds, and rows may repeat. The threads of a ScatterND could lose a sum."""
        rows, updates = _chosen(only, rows, updates)
        rows = rows.to("int64")[(..., *[None] * (self.ndim - 1))].expand(*updates.shape)
        return self.wide().then("ScatterElements", rows, updates.wide(), axis=0, reduction="add")

    def reduce(self, op_type: str, *axes: int, keep: bool = False) -> Value:
        """Reduce the last axis, unless others are named."""
        gone = sorted(axis % self.ndim for axis in axes or [-1])
        shape = tuple(1 if axis in gone else n for axis, n in enumerate(self.shape) if keep or axis not in gone)
        terms = self.to("int64") if self.dtype == "bool" else self.wide()
        return terms.then(f"Reduce{op_type}", builder().constant(gone), shape=shape, keepdims=int(keep))

    def sum(self, *axes: int, keep: bool = False) -> Value:
        return self.reduce("Sum", *axes, keep=keep)

    def cumsum(self, axis: int = -1) -> Value:
        return self.wide().then("CumSum", constant(axis))

    def top(self, count: Size) -> Value:
        """Return the positions of each row's largest values, in order: equal ones by position, and NaN first."""
        keys = self.wide()
        if keys.dtype == "float32":  # float64 has room above float32's infinity.
            keys = where(keys.is_nan(), np.inf, keys.to("float64").at_most(1e300))
        _, positions = builder().add("TopK", [keys.raw, builder().sizes([count])], 2)
        return Value(positions, "int64", self._with(-1, count))

    def _with(self, axis: int, *sizes: Size) -> Shape:
        axis %= self.ndim
        return *self.shape[:axis], *sizes, *self.shape[axis + 1 :]


def constant(values: Any, dtype: str = "int64") -> Value:
    if isinstance(values, Dynamic):
        return Value(builder().sizes([values]), "int64", (1,)).reshape().to(dtype)
    return Value(builder().constant(values, dtype), dtype, np.shape(values))


def _alike(operands: Sequence[Any]) -> list[Value]:
    """Widen values, and give numbers the dtype of the first of them."""
    dtype = next(operand for operand in operands if isinstance(operand, Value)).wide().dtype
    return [
        operand.wide().to(dtype) if isinstance(operand, Value) else constant(operand, dtype) for operand in operands
    ]


def _chosen(only: Value | None, *values: Value) -> Sequence[Value]:
    if only is None:
        return values
    chosen = nonzero(only)[0]
    return [x.take(chosen) for x in values]


def elementwise(op_type: str, *operands: Any, dtype: str | None = None) -> Value:
    first, *others = values = _alike(operands)
    return first.then(op_type, *others, dtype=dtype or "", shape=broadcast(*(value.shape for value in values)))


def where(condition: Value, a: Any, b: Any) -> Value:
    """ONNX Runtime turns a -0.0 of ``a`` into 0.0."""
    a, b = _alike([a, b])
    return condition.then("Where", a, b, dtype=a.dtype, shape=broadcast(condition.shape, a.shape, b.shape))


def concat(values: Sequence[Value], axis: int = -1) -> Value:
    first, *others = values if len({value.dtype for value in values}) == 1 else _alike(values)
    length = sum((value.shape[axis] for value in others), first.shape[axis])
    return first.then("Concat", *others, shape=first._with(axis, length), axis=axis)


def arange(count: Size) -> Value:
    return constant(0).then("Range", constant(count), constant(1), shape=(count,))


def nonzero(condition: Value) -> Value:
    """Return the coordinates where it holds, one row for each axis."""
    (found,) = builder().add("NonZero", [condition.raw])
    return Value(found, "int64", (condition.ndim, builder().new_size(found, 1)))


def as_size(count: Value) -> Dynamic:
    """Return a scalar as a size. The guards run first, lest a bad one exhaust the memory."""
    return builder().new_size(guarded(count.to("int64").raw))


def longest(lengths: Value) -> Dynamic:
    """Return the largest of a vector as a size, which is at least 1."""
    return as_size(lengths.to("int64").reduce("Max").at_least(1))
