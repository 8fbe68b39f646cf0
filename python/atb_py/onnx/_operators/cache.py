"""Writing and reading key/value caches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._operators.packing import Packed, from_nz, strided, to_nz, zero_unless
from atb_py.onnx._values import Value, arange, concat, where


def slots_of(cache: Value, is_nz: bool = False) -> Value:
    """Return a paged cache as [slots, ...]."""
    return (from_nz(cache) if is_nz else cache).merge(0, 1)


def store(cache: Value, slots: Value, tokens: Value, only: Value, is_nz: bool = False) -> Value:
    rows = slots_of(cache, is_nz)
    rows = rows.put(slots, tokens.reshape(-1, *rows.shape[1:]), only)
    return to_nz(rows.reshape(*from_nz(cache).shape), cache.shape[3]) if is_nz else rows.reshape(*cache.shape)


def _store_by_head(
    cache: Value, tokens: Value, slots: Value, wins: Value, seq_len: Value, offsets: Value | None, averages: bool
) -> Value:
    """Each head keeps its last ``wins`` tokens; or, given ``offsets``, all but the ``wins`` from its offset on."""
    sequences = Packed(seq_len)
    sequence, position, is_used = (x[:, None] for x in sequences.locate(tokens.shape[0]))
    first, counts = (x.to("int64").reshape(-1, tokens.shape[1]) for x in (slots, wins))
    if offsets is None:
        gap_start, gap = first * 0, sequences.lengths[:, None] - counts
    else:
        gap_start = offsets.to("int64").reshape(*first.shape)
        gap = where(gap_start < 0, 0, counts)
    shift = gap - gap.at_most(1) if averages else gap
    base, start, length, moved = (x.take(sequence[:, 0]) for x in (first, gap_start, gap, shift))
    in_gap = (position >= start) & (position < start + length)
    targets = base + position - where(position >= start, moved, 0)
    cache = store(cache, targets.reshape(-1), tokens, (is_used & (base >= 0) & ~in_gap).reshape(-1))
    if not averages:
        return cache
    sums = zero_unless(sequences.present(), sequences.spread(zero_unless(in_gap, tokens))).sum(1)
    return store(cache, (first + gap_start).reshape(-1), sums / gap[..., None], ((first >= 0) & (gap > 0)).reshape(-1))


def _reshape_and_cache(
    p: Any,
    slot_mapping: Value,
    wins: Value | None = None,
    seq_len: Value | None = None,
    offset_index: Value | None = None,
    **tensors: Value,
) -> list[Value]:
    pairs = [(tensors[f"{name}_cache"], tensors[name]) for name in ("key", "value") if name in tensors]
    if wins is None or seq_len is None:
        is_nz = p.kvCacheCfg == "K_CACHE_V_CACHE_NZ"
        return [store(cache, slot_mapping, new, slot_mapping >= 0, is_nz) for cache, new in pairs]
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
    new = new.reshape(-1, width)
    sequence, position, is_used = sequences.locate(new.shape[0])
    start = starts.take(sequence)
    row = (sequence if layer is None else sequence + layer * batch) * capacity + start + position
    return cache.reshape(-1, width).put(row, new, is_used & (start >= 0)).reshape(*cache.shape)


def _kv_cache(p: Any, new_kv: Value, layer_id: Value, past: Value, token_offset: Value, seq_len: Value) -> Value:
    return append(past, layer_id, new_kv, Packed(seq_len), token_offset - seq_len)


def _block_copy(
    p: Any, k_cache: Value, v_cache: Value, src_indices: Value, dst_indices: Value, cum_sum: Value
) -> list[Value]:
    group = (arange(dst_indices.shape[0])[:, None] >= cum_sum).sum()
    is_used = group < cum_sum.shape[0]
    sources = zero_unless(is_used, src_indices.take(zero_unless(is_used, group)))
    return [cache.put(dst_indices, cache.take(sources), is_used) for cache in (k_cache, v_cache)]


def _paged_cache_load(
    p: Any, block_tables: Value, context_lens: Value, seq_starts: Value | None = None, **tensors: Value
) -> list[Value]:
    is_nz, batch = p.kvCacheCfg == "K_CACHE_V_CACHE_NZ", block_tables.shape[0]
    block_size = tensors["key_cache"].shape[2 if is_nz else 1]
    if p.isSeqLensCumsumMode:  # The rows before the first sequence count as one more, which is not copied.
        sequences = Packed(concat([context_lens[:1], context_lens[1:] - context_lens[:batch]]))
    else:
        sequences = Packed(context_lens)
    sequence, position, is_used = sequences.locate(tensors["key"].shape[0])
    if p.isSeqLensCumsumMode:
        is_used, sequence = is_used & (sequence > 0), (sequence - 1).at_least(0)
    entry = sequence * block_tables.shape[1] + position // block_size
    if p.hasSeqStarts and seq_starts is not None:
        entry = entry + seq_starts.take(sequence) // block_size
    blocks = block_tables.reshape(-1).take(zero_unless(is_used, entry))
    slots = zero_unless(is_used, blocks.to("int64") * block_size + position % block_size)
    loaded = {name: slots_of(tensors[f"{name}_cache"], is_nz).take(slots) for name in ("key", "value")}
    return [tensors[name].put(arange(slots.shape[0]), rows, is_used) for name, rows in loaded.items()]


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "ReshapeAndCache": _reshape_and_cache,
    "ReshapeAndCacheOmni": _reshape_and_cache,
    "ReshapeAndCacheWithStride": _with_stride,
    "KvCache": _kv_cache,
    "BlockCopy": _block_copy,
    "PagedCacheLoad": _paged_cache_load,
}
