"""Operators that move, select and scatter elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._builder import builder
from atb_py.onnx._guards import require_at_most
from atb_py.onnx._operators.checks import require, require_between, require_indices, require_shape
from atb_py.onnx._operators.packing import Packed, last_writers, strided, zero_unless
from atb_py.onnx._sizes import product
from atb_py.onnx._values import Value, arange, concat, constant, nonzero, where


def _gather(p: Any, x: Value, indices: Value) -> Value:
    require_shape([*x.shape[: p.batchDims], *indices.shape[p.batchDims :]], indices=indices)
    require_indices(x.shape[p.axis], indices=indices)
    if p.batchDims == 0:
        return x.take(indices, p.axis)
    before, after, chosen = x.shape[: p.axis], x.shape[p.axis + 1 :], indices.shape[p.batchDims :]
    batch = product(x.shape[: p.batchDims])
    source = x.reshape(batch, -1, x.shape[p.axis], product(after)).swap(1, 2)
    indices = indices.to("int64").reshape(batch, -1, 1)
    taken = source.then("GatherND", indices, shape=(*indices.shape[:2], *source.shape[2:]), batch_dims=1)
    return taken.swap(1, 2).reshape(*before, *chosen, *after)


def _concat(p: Any, x: Value, y: Value) -> Value:
    require_shape([None if axis == p.concatDim % x.ndim else size for axis, size in enumerate(x.shape)], y=y)
    return concat([x, y], p.concatDim)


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
    require_shape([end - start for start, end in zip(p.starts, p.ends, strict=True)], src=src)
    positions = constant(0)
    for start, end, size in zip(p.starts, p.ends, dst.shape, strict=True):
        require_at_most(end, size, f"dst has shape {list(dst.shape)}, and must reach to {p.ends}")
        positions = positions[..., None] * size + (arange(end - start) + start)
    return dst.reshape(-1).put(positions.reshape(-1), src.reshape(-1)).reshape(*dst.shape)


def _index_add(
    p: Any, var: Value, indices: Value, updates: Value, alpha: Value | None = None, valid_num: Value | None = None
) -> Value:
    count, var, updates = indices.shape[0], var.wide().swap(0, p.axis), updates.swap(0, p.axis)
    require_shape([count, *var.shape[1:]], updates=updates)
    require_shape([1], alpha=alpha, valid_num=valid_num)
    require_between(0, count, valid_num=valid_num)
    only = None if valid_num is None else arange(count) < valid_num[0]
    require_indices(var.shape[0], only, indices=indices)
    return var.add_at(indices, updates if alpha is None else updates * alpha[0], only).swap(0, p.axis)


def _scatter_elements(p: Any, input: Value, indices: Value, updates: Value) -> Value:
    require_shape(
        [size if 0 < axis < input.ndim - 1 else None for axis, size in enumerate(input.shape)], indices=indices
    )
    require_at_most(indices.shape[0], input.shape[0], "indices must have no more rows than input")
    require_shape(indices.shape, updates=updates)
    require_indices(input.shape[-1], indices=indices)
    if p.reduction == "NONE":
        updates = updates.wide().take_along(last_writers(indices, input.shape[-1]))
    return input.wide().then("ScatterElements", indices, updates.wide(), axis=-1, reduction=p.reduction.lower())


def _onehot(p: Any, x: Value, one: Value, zero: Value) -> Value:
    require_shape([1], one=one, zero=zero)
    axis = x.ndim if p.axis == -1 else p.axis
    classes = arange(p.depth).reshape(-1, *[1] * (x.ndim - axis))
    return where(classes.equals(x.reshape(*x.shape[:axis], 1, *x.shape[axis:])), one, zero)


def _nonzero(p: Any, x: Value) -> tuple[Value, Value]:
    found = nonzero(x.to("bool"))
    return found.pad(1, product(x.shape)), constant(found.shape[1])[None]


def _last_tokens(p: Any, x: Value, padding_offset: Value, seq_len: Value, input_ids: Value) -> Value:
    require_shape([1, x.shape[0]], padding_offset=padding_offset)
    require_shape([input_ids.shape[0], 1], seq_len=seq_len)
    sequences = Packed(seq_len.reshape(-1), "seqLen")
    require(sequences.lengths > 0, "seqLen must give no empty sequence")
    sequences.require_within(x.shape[0])
    return x.take(sequences.ends - 1)


def _unpad(p: Any, input_ids: Value, cum_offsets_now: Value, token_num: Value, seq_len: Value) -> list[Value]:
    require_shape([input_ids.shape[0], 1], cum_offsets_now=cum_offsets_now, seq_len=seq_len)
    require_shape([1, 1], token_num=token_num)
    sequences, tokens = Packed(seq_len.reshape(-1), "seqLen", input_ids.shape[1]), product(input_ids.shape)
    offsets = concat([constant([[0]], "int32"), cum_offsets_now], 0)[: input_ids.shape[0]]
    ids, paddings = (sequences.collect(x, tokens)[None] for x in (input_ids, offsets.expand(*input_ids.shape)))
    return [ids, offsets, paddings]


def _pad_hidden_state(p: Any, x: Value) -> Value:
    require_shape([sum(p.qSeqLen), None], x=x)
    sequences = Packed(constant(p.qSeqLen), "qSeqLen", p.maxSeqLen)
    return zero_unless(sequences.present(), sequences.spread(x))


def _unpad_hidden_state(p: Any, x: Value) -> Value:
    require_shape([len(p.qSeqLen), p.maxSeqLen, None], x=x)
    return Packed(constant(p.qSeqLen), "qSeqLen").collect(x, sum(p.qSeqLen))


def _attention_mask(p: Any, mask: Value) -> Value:
    require_shape([len(p.seqLen), 1, mask.shape[-1], None], mask=mask)
    squares = (mask[index, :, :length, :length] for index, length in enumerate(p.seqLen))
    return concat([square.expand(p.headNum, 1, 1).reshape(-1) for square in squares])


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Gather": _gather,
    "Concat": _concat,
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
    "Pad": _last_tokens,
    "Unpad": _unpad,
    "PadWithHiddenState": _pad_hidden_state,
    "UnpadWithHiddenState": _unpad_hidden_state,
    "GenAttentionMask": _attention_mask,
}
