"""The rotary embedding, and the caches that keys and values go into."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from atb_py.functional._run import ArrayT, by_arguments
from atb_py.params import ReshapeAndCacheParam, RopeParam

__all__ = ["reshape_and_cache", "rope"]

_reshape_and_cache = by_arguments(ReshapeAndCacheParam)


@by_arguments
def _rope(pieces: int, by_position: bool) -> RopeParam:
    return RopeParam(rotaryCoeff=pieces, cosFormat=int(by_position))


def rope(
    query: ArrayT,
    key: Any,
    cos: Any,
    sin: Any,
    seq_lens: Any,
    *,
    pieces: int = 2,
    by_position: bool = False,
    out: Sequence[ArrayT] | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Apply the rotary position embedding to each head: ``x * cos + rotate(x) * sin``.

    Args:
        query: [tokens, heads * D] or [batch, length, heads, D], float16 or bfloat16.
        key: Likewise, with a number of heads that divides the query's.
        cos: [tokens, D], of the query's dtype; for float16 also float32.
        sin: Like ``cos``.
        seq_lens: [batch], int32 or uint32. ATB always takes it, and reads it only with ``by_position``.
        pieces: A head is cut into 2, 4 or D pieces, and ``rotate`` turns each pair (u, v) of them into (-v, u).
            2 pairs the halves, as Llama does, and D pairs neighbours.
        by_position: ``cos`` and ``sin`` have a row for each position in a sequence, instead of one for each token.
        out: Receives the rotated query and key, and may be those two themselves.

    Example:
        >>> x = np.arange(16, dtype=np.float16)[None]
        >>> cos, sin = np.zeros_like(x), np.ones_like(x)  # A quarter turn.
        >>> query, key = rope(x, x, cos, sin, np.array([1], np.int32))
        >>> query[0, 6:10].tolist()
        [-14.0, -15.0, 0.0, 1.0]
    """
    return _rope(pieces, by_position)(query, key, cos, sin, seq_lens, out=out)


def reshape_and_cache(
    key: Any, value: Any, key_cache: ArrayT, value_cache: ArrayT, slots: Any
) -> tuple[ArrayT, ArrayT]:
    """Store tokens in paged caches, in place, and return the caches.

    A graph's function need not return them, and copies them if it does.

    Args:
        key: [tokens, heads, D], float16, bfloat16 or int8.
        value: [tokens, heads, Dv], of the same dtype.
        key_cache: [blocks, block_size, heads, D].
        value_cache: [blocks, block_size, heads, Dv].
        slots: [tokens], int32: ``block * block_size + row``. A negative slot skips its token.

    Raises:
        InvalidParamError: A slot lies beyond the caches, or is given twice. The caches are left as they were.

    Example:
        >>> token = np.full((1, 1, 1), 7, np.int8)
        >>> keys, values = np.zeros((2, 2, 2, 1, 1), np.int8)
        >>> _ = reshape_and_cache(token, -token, keys, values, np.array([2], np.int32))
        >>> keys.ravel().tolist(), values.ravel().tolist()
        ([0, 0, 7, 0], [0, 0, -7, 0])
    """
    return _reshape_and_cache()(key, value, key_cache, value_cache, slots)
