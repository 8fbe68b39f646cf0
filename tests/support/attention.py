"""Attention in plain float64 NumPy, and data for it."""

import numpy as np

from support.precision import assert_close


def normal(rng, shape, dtype):
    if dtype == np.int8:
        return rng.integers(-128, 128, shape, np.int8)
    return rng.standard_normal(shape, np.float32).astype(dtype)


def scores_of(query, key):
    """[queries, heads, size] and [keys, key heads, size] give [heads, queries, keys]."""
    key = np.repeat(key.astype(np.float64), query.shape[1] // key.shape[1], axis=1)
    return query.astype(np.float64).transpose(1, 0, 2) @ key.transpose(1, 2, 0)


def weigh(scores, value, weight_scale=None):
    """Apply softmax(scores) to [keys, key heads, size]. ``weight_scale``, one for each head, quantises the weights."""
    value = np.repeat(value.astype(np.float64), len(scores) // value.shape[1], axis=1).transpose(1, 0, 2)
    if not scores.shape[-1]:
        return np.zeros((scores.shape[1], len(scores), value.shape[-1]))
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    total = weights.sum(-1, keepdims=True)
    if weight_scale is not None:
        weights = np.rint(weights * weight_scale[:, None, None])
    return (weights @ value / total).transpose(1, 0, 2)


def attend(query, key, value, scale, bias=0.0):
    return weigh(scores_of(query, key) * scale + bias, value)


def log_sum(scores):
    top = scores.max(-1)
    return top + np.log(np.exp(scores - top[..., None]).sum(-1))


def distances(queries, keys, shift=0):
    return np.arange(queries)[:, None] + shift - np.arange(keys)


def causal(queries, keys, shift=0, window=None):
    """The bias under which query i sees the ``window`` keys up to i + shift."""
    distance = distances(queries, keys, shift)
    return np.where((distance >= 0) & (distance < (window or np.inf)), 0, -np.inf)


def as_mask(bias, dtype, *, ones=False):
    """Encode a bias of 0 and -inf as ATB wants it."""
    return np.where(np.isinf(bias), 1 if ones else -10000, 0).astype(dtype)


def triangle(side, dtype):
    """The compressed causal mask."""
    return as_mask(causal(side, side), dtype, ones=dtype != np.float16)


def alibi_tile(mask_type, dtype):
    """The [256, 256] mask of one of the ALIBI_COMPRESS types."""
    distance = distances(256, 256)
    within = np.sqrt(np.abs(distance)) if mask_type.endswith("SQRT") else distance
    return np.where(distance < 0, 60000, np.arange(256) if mask_type.endswith("ALIGN") else within).astype(dtype)


def split(packed, lengths):
    return np.split(packed[: sum(lengths)], np.cumsum(lengths)[:-1])


class Pages:
    """Shuffled block tables. Entries and slots that no token uses hold what would spoil any result."""

    def __init__(self, rng, lengths, block_size):
        counts = [-(-length // block_size) for length in lengths]
        self.blocks, self.block_size, self.lengths = sum(counts) + 2, block_size, list(lengths)
        self.tables = np.full((len(lengths), max(counts) + 1), -7, np.int32)
        for row, blocks in zip(self.tables, split(rng.permutation(self.blocks), counts), strict=True):
            row[: len(blocks)] = blocks

    def store(self, tokens):
        """Lay packed ``tokens`` out as [blocks, block size, ...]."""
        cache = np.full((self.blocks, self.block_size, *tokens.shape[1:]), 99 if tokens.dtype == np.int8 else np.nan)
        cache = cache.astype(tokens.dtype)
        for table, rows in zip(self.tables, split(tokens, self.lengths), strict=True):
            positions = np.arange(len(rows))
            cache[table[positions // self.block_size], positions % self.block_size] = rows
        return cache


def assert_matches(actual, sequences):
    """Compare with the sequences' references, packed, by ATB's float standard."""
    assert_close(actual, np.concatenate(list(sequences)).reshape(actual.shape))
