"""Rotary position embeddings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._operators.norm import reciprocal_rms
from atb_py.onnx._operators.packing import Packed
from atb_py.onnx._values import Value, concat, constant


def rotate(x: Value, cos: Value, sin: Value, pieces: int = 2, product_dtype: str = "float32") -> Value:
    """Return [tokens, heads, size]. The tables have a row for each token."""
    tokens, size = cos.shape
    heads = x.wide().reshape(tokens, -1, size)
    u, v = heads.reshape(*heads.shape[:2], pieces // 2, -1).halves()
    turned = concat([-v, u]).reshape(*heads.shape)
    return (heads * cos[:, None]).to(product_dtype) + (turned * sin[:, None]).to(product_dtype)


def _rope(p: Any, query: Value, key: Value, cos: Value, sin: Value, seq_len: Value) -> list[Value]:
    tokens = query.shape[0] * (query.shape[1] if query.ndim == 4 else 1)
    tables = [x.take(Packed(seq_len).locate(tokens)[1]) if p.cosFormat == 1 else x[:tokens] for x in (cos, sin)]
    product_dtype = "float16" if cos.dtype == "float16" else "float32"
    return [rotate(x, tables[0], tables[1], p.rotaryCoeff, product_dtype).reshape(*x.shape) for x in (query, key)]


def _rope_grad(p: Any, query_out_grad: Value, key_out_grad: Value, cos: Value, sin: Value) -> list[Value]:
    first, second = sin.halves()
    positions = constant([position for length in p.qSeqLen for position in range(length)])
    factors = (cos + concat([second, -first])).take(positions)[:, None]
    gradients = query_out_grad, key_out_grad
    return [(x.reshape(x.shape[0], -1, cos.shape[1]) * factors).reshape(*x.shape) for x in gradients]


def _dynamic_ntk(p: Any, position_ids: Value, inv_freq: Value, seq_lens: Value) -> tuple[Value, Value]:
    angles = inv_freq.take(Packed(seq_lens).locate(position_ids.shape[0])[0]) * position_ids[:, None]
    angles = concat([angles, angles])
    return angles.map("Sin"), angles.map("Cos")


def _norm_rope_reshape(
    p: Any, x: Value, gamma: Value, key_rope: Value, cos: Value, sin: Value, slot_mapping: Value, key_cache: Value
) -> Value:
    rows = concat([x * reciprocal_rms(x, p.epsilon) * gamma, rotate(key_rope, cos, sin)])
    return key_cache.merge(0, 1).put(slot_mapping, rows, slot_mapping >= 0).reshape(*key_cache.shape)


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Rope": _rope,
    "RopeGrad": _rope_grad,
    "RopeQConcat": lambda p, q, cos, sin, **tail: concat([rotate(q, cos, sin), tail["concat"]]),
    "DynamicNTK": _dynamic_ntk,
    "NormRopeReshape": _norm_rope_reshape,
}
