"""Attention whose queries and keys have a rotary part of their own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from atb_py.onnx._operators.attending import Attention, Pages, as_tokens, by_head, spread_heads
from atb_py.onnx._operators.cache import slots_of
from atb_py.onnx._operators.packing import Packed
from atb_py.onnx._sizes import same
from atb_py.onnx._values import Value, arange, constant, where

_BLOCK_SIZE = _HEAD_SIZE = _MOST_HEADS = 128


def _decode(p: Any, query: Value, query_rope: Value, context_lens: Value, **given: Value) -> list[Value]:
    lengths, is_int8 = context_lens.to("int64"), p.cacheMode == "INT8_NZCACHE"
    queries = Packed(given["q_seqlen"]) if "q_seqlen" in given else Packed(constant(1).expand(*lengths.shape), 1)
    pages = Pages.of(given["block_tables"], lengths, _BLOCK_SIZE)
    latent, rope = (
        pages.load(as_tokens(slots_of(given[name], p.cacheMode.endswith("NZCACHE")), 1))
        for name in ("kv_cache", "kv_cache_rope")
    )
    attention = Attention(spread_heads(queries, query, p.headNum), latent, pages.present)
    scores = attention.scores * by_head(given["qk_descale"]) if is_int8 else attention.scores
    attention.scores = (scores + attention.products(spread_heads(queries, query_rope, p.headNum), rope)) * p.qkScale

    # With the most heads, or several int8 queries, ATB applies the causal rule whatever the mask says.
    ignores_mask = constant(p.headNum == _MOST_HEADS, "bool")
    ignores_mask = ignores_mask | (queries.lengths.reduce("Max") > 1) if is_int8 else ignores_mask
    if p.maskType == "MASK_TYPE_SPEC" and p.headNum != _MOST_HEADS:
        unmasked, mask = attention.scores, given["mask"]
        if is_int8:  # A mask that is ignored may be too narrow.
            mask = mask.take(arange(unmasked.shape[3]).at_most(mask.shape[-1] - 1), -1)
        attention.add_mask(mask, first_rows=queries.starts)
        attention.scores = where(ignores_mask, unmasked, attention.scores)
    status = given["mask_use_status"].to("bool") if "mask_use_status" in given else constant([True], "bool")
    is_causal = ignores_mask & status
    if p.maskType not in ("UNDEFINED", "MASK_TYPE_SPEC"):
        is_causal = is_causal | ~ignores_mask
    attention.keep((attention.distances(lengths - queries.lengths) >= 0) | ~is_causal.reshape(-1, 1, 1, 1))

    mixed, largest, total = (
        attention.weigh_int8(latent, given["pv_descale"], None) if is_int8 else attention.weigh(latent)
    )
    return [queries.collect(x.swap(1, 2), query.shape[0]) for x in (mixed, largest + total.map("Log"))]


def _two_part_scores(
    p: Any, queries: Packed, keys: Packed, query_parts: tuple[Value, Value], key_parts: list[Value]
) -> Attention:
    query, query_rope = (spread_heads(queries, x, p.headNum) for x in query_parts)
    attention = Attention(query, key_parts[0], keys.present()[:, None])
    attention.scores = (attention.scores + attention.products(query_rope, key_parts[1])) * p.qkScale
    return attention


def _prefill(p: Any, query: Value, query_rope: Value, q_seq_len: Value, kv_seq_len: Value, **given: Value) -> Value:
    queries, keys, heads = Packed(q_seq_len), Packed(kv_seq_len), p.kvHeadNum or p.headNum
    parts = [given[name] for name in ("key", "key_rope", "value")]
    if p.maskType == "MASK_TYPE_CAUSAL_MASK" or not same(parts[0].shape[1:], (heads, _HEAD_SIZE)):
        parts = [x.reshape(*x.shape[:2], heads, -1)[:, : keys.width].swap(1, 2) for x in parts]
    else:
        parts = [spread_heads(keys, x, heads) for x in parts]
    attention = _two_part_scores(p, queries, keys, (query, query_rope), parts)
    if p.maskType != "UNDEFINED":
        window = p.windowSize if p.maskType == "MASK_TYPE_SWA_NORM" else 0
        attention.make_causal(keys.lengths - queries.lengths, window)
    return queries.collect(attention.weigh(parts[2])[0].swap(1, 2), query.shape[0]).reshape(*query.shape)


def _ring(p: Any, query_nope: Value, query_rope: Value, seq_len: Value, **given: Value) -> tuple[Value, Value]:
    queries, keys = (Packed(seq_len[row] if seq_len.ndim == 2 else seq_len) for row in (0, 1))
    parts = [spread_heads(keys, given[name], p.kvHeadNum or p.headNum) for name in ("key_nope", "key_rope", "value")]
    attention = _two_part_scores(p, queries, keys, (query_nope, query_rope), parts)
    if p.maskType == "MASK_TYPE_TRIU":
        attention.make_causal()
    mixed, largest, total = (queries.collect(x.swap(1, 2), query_nope.shape[0]) for x in attention.weigh(parts[2]))
    has_keys = total > 0
    log_sum = where(has_keys, largest + total.map("Log"), -np.inf)
    if "prev_out" in given:
        earlier = given["prev_lse"].swap()[..., None]
        top = earlier.at_least(log_sum)
        old, new = ((x - top).map("Exp") for x in (earlier, log_sum))
        mixed = where(has_keys, (given["prev_out"] * old + mixed * new) / (old + new), given["prev_out"])
        log_sum = top + (old + new).map("Log")
    return mixed, where(has_keys, log_sum, 0)[..., 0].swap()


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "MultiLatentAttention": lambda p, **given: (_prefill if p.calcType == "CALC_TYPE_PREFILL" else _decode)(p, **given),
    "RingMLA": _ring,
}
