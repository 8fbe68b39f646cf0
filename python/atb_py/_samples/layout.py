"""Operators that move or choose data: layouts, indexing, rotary embeddings, caches, reductions and sampling."""

from __future__ import annotations

import numpy as np

from atb_py._samples.draw import Array, Draw, Sample, Table, exact, i32, i64, nz, rounded

_UNPADDED = {"qSeqLen": [16, 5], "maxSeqLen": 32}


def _tokens_and_caches(d: Draw, cache_heads: int = 2) -> list[Array]:
    return [d.f16(9, 2, 64), d.f16(9, 2, 64), d.f16(4, 16, cache_heads, 64), d.f16(4, 16, cache_heads, 64)]


def _probabilities(d: Draw) -> Array:
    """Powers of two, whose running sums are exact in float16 in any order."""
    weights = np.array([2.0**-n for n in (*range(1, 11), 10)] + [0] * 53, np.float16)
    return np.stack([weights[d.distinct(64, 64)] for _ in range(4)])


def _batch_sampling(d: Draw) -> Sample:
    param = {"topkToppSamplingType": "BATCH_TOPK_EXPONENTIAL_SAMPLING"}
    top_k, top_p = np.full((4, 1), 5, np.int32), np.full((4, 1), 0.95, np.float16)
    return rounded(param, _probabilities(d), top_k, top_p, d.f16(4, 64, low=0.125, high=4))


def _unpad(d: Draw) -> Sample:
    lengths = i32([3], [8], [5])
    padding = np.cumsum(8 - lengths, 0, np.int32)
    return exact({}, d.ints(3, 8, low=1, high=999, dtype="int64"), padding, i64([16]), lengths)


def _pad(d: Draw) -> Sample:
    offsets = np.repeat(i32(0, 5, 5), [3, 8, 5])[None]
    return exact({}, d.f16(16, 64), offsets, i32([3], [8], [5]), d.ints(3, 8, high=999, dtype="int64"))


def _paged_cache_load(d: Draw) -> Sample:
    caches = [nz(d.f16(4, 8, 16, 16)) for _ in range(2)]
    targets = [np.zeros((27, 128), np.float16) for _ in range(2)]
    return exact({}, *caches, i32([2, 0], [3, 1]), i32(20, 7), *targets)


SAMPLES: Table = {
    "AsStrided": lambda d: exact({"size": [4, 6], "stride": [20, 2], "offset": [3]}, d.f16(7, 16)),
    "Concat": lambda d: exact({"concatDim": 1}, d.f16(7, 33), d.f16(7, 16)),
    "Repeat": lambda d: exact({"multiples": [2, 1, 3]}, d.f16(5, 7)),
    "SetValue": lambda d: exact({"starts": [0, 16], "ends": [4, 48], "strides": [1, 1]}, d.f16(4, 64), d.f16(4, 32)),
    "Slice": lambda d: exact({"offsets": [1, 8], "size": [-1, 21]}, d.f16(7, 40)),
    "Split": lambda d: exact({"splitDim": 1, "splitNum": 3, "splitSizes": [16, 32, 5]}, d.f16(7, 53)),
    "Transpose": lambda d: exact({"perm": [2, 0, 1]}, d.f16(3, 5, 17)),
    "Gather": lambda d: exact({}, d.f16(40, 33), d.ints(3, 5, high=40)),
    "IndexAdd": lambda d: rounded({"indexType": "INDEX_ADD"}, d.f16(9, 32), d.distinct(4, 9), d.f16(4, 32), d.f16(1)),
    "ScatterElementsV2": lambda d: exact({}, d.f16(4, 64), d.distinct(32, 64).reshape(4, 8), d.f16(4, 8)),
    "Nonzero": lambda d: exact({}, d.ints(5, 8, high=3, dtype="int64")),
    "Onehot": lambda d: exact({"axis": -1, "depth": 10}, d.ints(3, 4, high=10), i32(1), i32(0)),
    "Pad": _pad,
    "Unpad": _unpad,
    "PadWithHiddenState": lambda d: exact(_UNPADDED, d.f16(21, 64)),
    "UnpadWithHiddenState": lambda d: exact(_UNPADDED, d.f16(2, 32, 64)),
    "GenAttentionMask": lambda d: exact({"headNum": 2, "seqLen": [16, 32]}, d.f16(2, 1, 32, 32)),
    "Rope": lambda d: rounded({"rotaryCoeff": 2}, d.f16(9, 256), d.f16(9, 128), d.f16(9, 64), d.f16(9, 64), i32(4, 5)),
    "Rope/neighbours": lambda d: rounded({"rotaryCoeff": 64}, *(d.f16(9, 64) for _ in range(4)), i32(9)),
    "RopeGrad": lambda d: rounded({"qSeqLen": [4, 5]}, d.f16(9, 256), d.f16(9, 256), d.f16(16, 128), d.f16(16, 128)),
    "RopeQConcat": lambda d: rounded({}, d.f16(5, 4 * 64), d.f16(5, 64), d.f16(5, 64), d.f16(5, 4, 512)),
    "DynamicNTK": lambda d: rounded({"outDataType": "float16"}, d.ints(9, high=99), d.floats(2, 32, low=0), i32(4, 5)),
    "KvCache": lambda d: exact({}, d.f16(9, 64), i32(1), d.f16(2, 2, 16, 64), i32(6, 16), i32(4, 5)),
    "BlockCopy": lambda d: exact({}, d.f16(6, 16, 2, 32), d.f16(6, 16, 2, 32), i32(0, 2), i32(1, 4, 5), i32(1, 3)),
    "PagedCacheLoad": _paged_cache_load,
    "ReshapeAndCache": lambda d: exact({}, *_tokens_and_caches(d), d.distinct(9, 64)),
    "ReshapeAndCacheOmni": lambda d: exact({}, *_tokens_and_caches(d, 1), i32(0, 32), i32(3, 0), i32(9), i32(2, -1)),
    "ReshapeAndCacheWithStride": lambda d: exact(
        {}, *_tokens_and_caches(d), d.distinct(9, 64), i64(128, 64, 1), i64(128, 64, 1), i64(0), i64(0)
    ),
    "Cumsum": lambda d: rounded({"axes": [1]}, d.ints(3, 40, 16, low=-3, high=4).astype(np.float16)),
    "Reduce/max": lambda d: exact({"reduceType": "REDUCE_MAX", "axis": [1]}, d.ints(5, 40, 3, high=9999)),
    "Reduce/min": lambda d: exact({"reduceType": "REDUCE_MIN", "axis": [0, 2]}, d.ints(5, 40, 3, high=9999)),
    "Reduce/sum": lambda d: rounded({"reduceType": "REDUCE_SUM", "axis": [1]}, d.f16(5, 40, 3)),
    "Sort": lambda d: exact({"num": [20]}, d.untied(5, 300)),
    "Multinomial": lambda d: exact({"numSamples": 6, "randSeed": 7}, _probabilities(d)),
    "TopkToppSampling": lambda d: rounded({"topk": 6, "randSeed": 7}, _probabilities(d), d.f16(4, 1, low=0.8)),
    "TopkToppSampling/exponential": _batch_sampling,
}
