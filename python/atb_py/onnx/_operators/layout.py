"""Operators that move, select and scatter elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._builder import builder
from atb_py.onnx._operators.packing import Packed, strided, zero_unless
from atb_py.onnx._sizes import product
from atb_py.onnx._values import Value, arange, concat, constant, nonzero, where


def _gather(p: Any, x: Value, indices: Value) -> Value:
    if p.batchDims == 0:
        return x.take(indices, p.axis)
    before, after, chosen = x.shape[: p.axis], x.shape[p.axis + 1 :], indices.shape[p.batchDims :]
    batch = product(x.shape[: p.batchDims])
    source = x.reshape(batch, -1, x.shape[p.axis], product(after)).swap(1, 2)
    indices = indices.to("int64").reshape(batch, -1, 1)
    taken = source.then("GatherND", indices, shape=(*indices.shape[:2], *source.shape[2:]), batch_dims=1)
    return taken.swap(1, 2).reshape(*before, *chosen, *after)


def _split(p: Any, x: Value) -> list[Value]:
    return x.split(p.splitSizes or [x.shape[p.splitDim] // p.splitNum] * p.splitNum, p.splitDim)


def _slice(p: Any, x: Value) -> Value:
    for axis, (offset, size) in enumerate(zip(p.offsets, p.size, strict=True)):
        start = offset + x.shape[axis] if offset < 0 else offset
        x = x.crop(axis, start, None if size == -1 else start + size, None if size == -1 else size)
    return x


def _repeat(p: Any, x: Value) -> Value:
    x = x.reshape(*[1] * (len(p.multiples) - x.ndim), *x.shape)
    shape = tuple(size * count for size, count in zip(x.shape, p.multiples, strict=True))
    return x.wide().then("Tile", builder().constant(p.multiples), shape=shape)


def _set_value(p: Any, dst: Value, src: Value) -> Value:
    positions = constant(0)
    for start, end, size in zip(p.starts, p.ends, dst.shape, strict=True):
        positions = positions[..., None] * size + (arange(end - start) + start)
    return dst.reshape(-1).put(positions.reshape(-1), src.reshape(-1)).reshape(*dst.shape)


def _index_add(
    p: Any, var: Value, indices: Value, updates: Value, alpha: Value | None = None, valid_num: Value | None = None
) -> Value:
    only = None if valid_num is None else arange(indices.shape[0]) < valid_num
    updates = updates if alpha is None else updates * alpha
    return var.wide().swap(0, p.axis).put(indices, updates.swap(0, p.axis), only, "add").swap(0, p.axis)


def _scatter_elements(p: Any, input: Value, indices: Value, updates: Value) -> Value:
    reduction = p.reduction.lower()
    return input.wide().then("ScatterElements", indices, updates.wide(), axis=-1, reduction=reduction)


def _onehot(p: Any, x: Value, one: Value, zero: Value) -> Value:
    axis = x.ndim if p.axis == -1 else p.axis
    classes = arange(p.depth).reshape(-1, *[1] * (x.ndim - axis))
    return where(classes.equals(x.reshape(*x.shape[:axis], 1, *x.shape[axis:])), one, zero)


def _nonzero(p: Any, x: Value) -> tuple[Value, Value]:
    found = nonzero(x.to("bool"))
    return found.pad(1, product(x.shape)), constant(found.shape[1])[None]


def _unpad(p: Any, input_ids: Value, cum_offsets_now: Value, token_num: Value, seq_len: Value) -> list[Value]:
    sequences, tokens = Packed(seq_len.reshape(-1)), product(input_ids.shape)
    offsets = concat([constant([[0]], "int32"), cum_offsets_now], 0)[: input_ids.shape[0]]
    ids, paddings = (sequences.collect(x, tokens)[None] for x in (input_ids, offsets.expand(*input_ids.shape)))
    return [ids, offsets, paddings]


def _pad_hidden_state(p: Any, x: Value) -> Value:
    sequences = Packed(constant(p.qSeqLen), p.maxSeqLen)
    return zero_unless(sequences.present(), sequences.spread(x))


def _attention_mask(p: Any, mask: Value) -> Value:
    squares = (mask[index, :, :length, :length] for index, length in enumerate(p.seqLen))
    return concat([square.expand(p.headNum, 1, 1).reshape(-1) for square in squares])


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Gather": _gather,
    "Concat": lambda p, x, y: concat([x, y], p.concatDim),
    "Split": _split,
    "Slice": _slice,
    "Transpose": lambda p, x: x.transpose(*p.perm),
    "AsStrided": lambda p, x: strided(x, p.size, p.stride, p.offset),
    "Repeat": _repeat,
    "SetValue": _set_value,
    "IndexAdd": _index_add,
    "ScatterElementsV2": _scatter_elements,
    "Onehot": _onehot,
    "Nonzero": _nonzero,
    "Pad": lambda p, x, seq_len, **unread: x.take(seq_len.reshape(-1).cumsum() - 1),
    "Unpad": _unpad,
    "PadWithHiddenState": _pad_hidden_state,
    "UnpadWithHiddenState": lambda p, x: Packed(constant(p.qSeqLen)).collect(x, sum(p.qSeqLen)),
    "GenAttentionMask": _attention_mask,
}
