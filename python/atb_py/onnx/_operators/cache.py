"""Writing and reading key/value caches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._operators.checks import require, require_between, require_indices, require_shape
from atb_py.onnx._operators.packing import (
    Packed,
    from_nz,
    groups_of,
    last_writers,
    nz_block,
    strided,
    to_nz,
    zero_unless,
)
from atb_py.onnx._sizes import Size, product
from atb_py.onnx._values import Value, arange, constant, where


def slots_of(cache: Value, is_nz: bool = False) -> Value:
    """Return a paged cache as [slots, ...]."""
    return (from_nz(cache) if is_nz else cache).merge(0, 1)


def store(cache: Value, slots: Value, tokens: Value, is_nz: bool = False) -> Value:
    """A negative slot skips its token, and of the tokens for one slot the last stays."""
    rows, slots = slots_of(cache, is_nz), slots.to("int64")
    require_shape(tokens.shape[:1], slot_mapping=slots)
    require(slots < rows.shape[0], f"each slot must be below {rows.shape[0]}, or negative to skip its token")
    is_last = last_writers(slots.at_least(-1) + 1, rows.shape[0] + 1).equals(arange(slots.shape[0]))
    rows = rows.put(slots, tokens.reshape(slots.shape[0], *rows.shape[1:]), (slots >= 0) & is_last)
    return to_nz(rows.reshape(*from_nz(cache).shape), cache.shape[3]) if is_nz else rows.reshape(*cache.shape)


def _tally(indices: Value, only: Value, size: Size) -> Value:
    """Return how often each index occurs where ``only`` holds."""
    return constant(0).expand(size).add_at(zero_unless(only, indices).reshape(-1), only.to("int64").reshape(-1))


def _require_runs_apart(first: Value, ends: Value, slots: Size) -> None:
    is_used = first >= 0
    require(ends <= slots, f"the slots of each head must lie below {slots}", is_used)
    depth = (_tally(first, is_used, slots + 1) - _tally(ends, is_used, slots + 1)).cumsum()
    require(depth <= 1, "slotMapping must give no two heads the same slot")


def _store_by_head(
    cache: Value, tokens: Value, slots: Value, wins: Value, seq_len: Value, offsets: Value | None, averages: bool
) -> Value:
    """Each head keeps its last ``wins`` tokens; or, given ``offsets``, all but the ``wins`` from its offset on."""
    require_shape([seq_len.shape[0] * tokens.shape[1]], slot_mapping=slots, wins=wins, offset_index=offsets)
    sequences = Packed(seq_len, "seqLen")
    lengths = sequences.lengths[:, None]
    sequence, position, is_used = (x[:, None] for x in sequences.locate(tokens.shape[0]))
    first, counts = (x.to("int64").reshape(-1, tokens.shape[1]) for x in (slots, wins))
    if offsets is None:
        gap_start, gap = first * 0, lengths - counts
    else:
        gap_start = offsets.to("int64").reshape(*first.shape)
        require(gap_start >= -1, "offsetIndex must be at least -1", first >= 0)
        gap = where(gap_start < 0, 0, counts)
    require((gap >= 0) & (gap_start + gap <= lengths), "each window must lie within its sequence", first >= 0)
    shift = gap - gap.at_most(1) if averages else gap
    _require_runs_apart(first, first + lengths - shift, product(cache.shape[:2]))
    base, start, length, moved = (x.take(sequence[:, 0]) for x in (first, gap_start, gap, shift))
    in_gap = (position >= start) & (position < start + length)
    targets = base + position - where(position >= start, moved, 0)
    cache = store(cache, where(is_used & (base >= 0) & ~in_gap, targets, -1).reshape(-1), tokens.merge(0, 1))
    if not averages:
        return cache
    sums = zero_unless(sequences.present(), sequences.spread(zero_unless(in_gap, tokens))).sum(1)
    targets = where((first >= 0) & (gap > 0), first + gap_start, -1)
    return store(cache, targets.reshape(-1), (sums / gap[..., None]).merge(0, 1))


def _reshape_and_cache(
    p: Any,
    slot_mapping: Value,
    wins: Value | None = None,
    seq_len: Value | None = None,
    offset_index: Value | None = None,
    **tensors: Value,
) -> list[Value]:
    pairs = [(tensors[f"{name}_cache"], tensors[name]) for name in ("key", "value") if name in tensors]
    key_cache, key = pairs[0]
    is_nz = getattr(p, "kvCacheCfg", "") == "K_CACHE_V_CACHE_NZ"
    require_shape([*key.shape[:2], None], value=tensors.get("value"))
    for cache, new in pairs:
        by_token = [*key_cache.shape[:2], new.shape[1] if wins is None else 1, new.shape[2]]
        require_shape([None, None, key_cache.shape[2], nz_block(cache)] if is_nz else by_token, cache=cache)
    if wins is None or seq_len is None:
        if p.refuseUnusedInput:
            slots = key_cache.shape[0] * key_cache.shape[2 if is_nz else 1]
            require(
                _tally(slot_mapping, slot_mapping >= 0, slots) <= 1, "slotMapping must give each token its own slot"
            )
        return [store(cache, slot_mapping, new, is_nz) for cache, new in pairs]
    averages = getattr(p, "compressType", "") == "COMPRESS_TYPE_KVHEAD_ROPE"
    return [_store_by_head(cache, new, slot_mapping, wins, seq_len, offset_index, averages) for cache, new in pairs]


def _with_stride(p: Any, **inputs: Value) -> list[Value]:
    for name in filter(inputs.__contains__, ("key", "value")):
        x = inputs[name]
        inputs[name] = strided(x, x.shape, inputs.pop(f"{name[0]}_stride"), inputs.pop(f"{name[0]}_offset"))
    return _reshape_and_cache(p, **inputs)


def append(cache: Value, layer: Value | None, new: Value, sequences: Packed, starts: Value) -> Value:
    """Write each sequence's tokens to [layers, batch, rows, width] from its row of ``starts``, if not negative."""
    batch, capacity, width = cache.shape[-3:]
    new = new.reshape(product(new.shape[: new.ndim // 2]), width)
    sequence, position, is_used = sequences.locate(new.shape[0])
    start = starts.take(sequence)
    row = (sequence if layer is None else sequence + layer * batch) * capacity + start + position
    return cache.reshape(-1, width).put(row, new, is_used & (start >= 0)).reshape(*cache.shape)


def _kv_cache(p: Any, new_kv: Value, layer_id: Value, past: Value, token_offset: Value, seq_len: Value) -> Value:
    require_shape([past.shape[1]], token_offset=token_offset, seq_len=seq_len)
    require_indices(past.shape[0], layer_id=layer_id)
    sequences, ends = Packed(seq_len, "seqLen"), token_offset.to("int64")
    require(ends >= sequences.lengths, "tokenOffset must include the new tokens of seqLen")
    require_between(0, past.shape[2], token_offset=ends)
    return append(past, layer_id.to("int64")[0], new_kv, sequences, ends - sequences.lengths)


def _block_copy(
    p: Any, k_cache: Value, v_cache: Value, src_indices: Value, dst_indices: Value, cum_sum: Value
) -> list[Value]:
    blocks, groups = k_cache.shape[0], groups_of(cum_sum, "cumSum")
    require_shape(k_cache.shape, v_cache=v_cache)
    require_shape(src_indices.shape, cum_sum=cum_sum)
    require_indices(blocks, src_indices=src_indices, dst_indices=dst_indices)
    group, _, is_used = groups.locate(dst_indices.shape[0])
    sources, writes = src_indices.take(group), _tally(dst_indices, is_used, blocks)
    require(writes <= 1, "dstIndices must name a block only once")
    require(writes.take(sources).equals(0), "no block of srcIndices may be in dstIndices too", is_used)
    return [cache.put(dst_indices, cache.take(sources), is_used) for cache in (k_cache, v_cache)]


def _paged_cache_load(
    p: Any, block_tables: Value, context_lens: Value, seq_starts: Value | None = None, **tensors: Value
) -> list[Value]:
    is_nz, batch = p.kvCacheCfg == "K_CACHE_V_CACHE_NZ", block_tables.shape[0]
    key_cache, context_lens = tensors["key_cache"], context_lens.to("int64")
    block_size = key_cache.shape[2 if is_nz else 1]
    require_shape([batch + p.isSeqLensCumsumMode], context_lens=context_lens)
    like_keys = [key_cache.shape[0], None if is_nz else block_size, key_cache.shape[2], None]
    require_shape(like_keys, value_cache=tensors["value_cache"])
    # With running totals, the rows before the first sequence count as one more, which is not copied.
    sequences = (groups_of if p.isSeqLensCumsumMode else Packed)(context_lens, "contextLens")
    sequence, position, is_used = sequences.locate(tensors["key"].shape[0])
    if p.isSeqLensCumsumMode:
        is_used, sequence = is_used & (sequence > 0), (sequence - 1).at_least(0)
    column = position // block_size
    if p.hasSeqStarts and seq_starts is not None:
        require_shape([batch], seq_starts=seq_starts)
        require(seq_starts >= 0, "seqStarts must not be negative")
        column = column + seq_starts.take(sequence) // block_size
    require(column < block_tables.shape[1], "blockTables must have a column for each block of contextLens", is_used)
    blocks = block_tables.reshape(-1).take(zero_unless(is_used, sequence * block_tables.shape[1] + column))
    require_indices(key_cache.shape[0], is_used, block_tables=blocks)
    slots = zero_unless(is_used, blocks.to("int64") * block_size + position % block_size)
    loaded = {name: slots_of(tensors[f"{name}_cache"], is_nz).take(slots) for name in ("key", "value")}
    for name, rows in loaded.items():
        require_shape(rows.shape, **{name: tensors[name]})
    return [tensors[name].put(arange(slots.shape[0]), rows, is_used) for name, rows in loaded.items()]


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "ReshapeAndCache": _reshape_and_cache,
    "ReshapeAndCacheOmni": _reshape_and_cache,
    "ReshapeAndCacheWithStride": _with_stride,
    "KvCache": _kv_cache,
    "BlockCopy": _block_copy,
    "PagedCacheLoad": _paged_cache_load,
}
