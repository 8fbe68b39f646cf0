"""A small call of each operator that has an ONNX translation, in each of its modes, for a size ``n`` of 5 or 6."""

import numpy as np

import atb_py
from support.dtypes import bf16, f16, f32, i8, i32, i64, u32
from support.matrices import nz_tensor, packed_scales

rng = np.random.default_rng(0)
CASES = {}


def case(name, label, make, **param):
    CASES[f"{name}-{label}"] = name, make, param


def h(*shape, dtype=f16):
    return rng.standard_normal(shape).astype(dtype)


def b(*shape):
    return h(*shape, dtype=bf16)


def f(*shape):
    return h(*shape, dtype=f32)


def ints(*shape, low=-128, high=128, dtype=i8):
    return rng.integers(low, high, shape).astype(dtype)


def index(high, *shape, dtype=i32):
    return ints(*shape, low=0, high=high, dtype=dtype)


def vector(*values, dtype=i32):
    return np.array(values, dtype)


def scales(*shape, dtype=f32, size=0.01):
    return (rng.uniform(0.5, 1.5, shape) * size).astype(dtype)


def probs(*shape):
    return rng.dirichlet(np.full(shape[-1], 0.3), shape[:-1]).astype(f16)


def static_quant(dtype=f16):
    return scales(1, dtype=dtype, size=0.03), vector(5, dtype=i8)


case("Addcustom", "int32", lambda n: (ints(n, 7, dtype=i32), ints(n, 7, dtype=i32)))
for kind in ("ADD", "SUB", "MUL", "REALDIV", "LESS", "GREATER"):
    case("Elewise", kind, lambda n: (b(n, 1, 7), b(3, 1)), elewiseType=f"ELEWISE_{kind}")
for kind in ("COS", "SIN", "NEG", "TANH", "MULS", "DYNAMIC_QUANT"):
    case("Elewise", kind, lambda n: (b(n, 37),), elewiseType=f"ELEWISE_{kind}", mulsParam={"varAttr": 1.7})
for kind in ("LOGICAL_AND", "LOGICAL_OR"):
    case("Elewise", kind, lambda n: (ints(n, 7) % 3, ints(7) % 3), elewiseType=f"ELEWISE_{kind}")
case("Elewise", "NOT", lambda n: (ints(n, 7) % 3,), elewiseType="ELEWISE_LOGICAL_NOT")
case("Elewise", "EQUAL", lambda n: (h(n, 7).round(), h(7).round()), elewiseType="ELEWISE_EQUAL")
case("Elewise", "CAST", lambda n: (f(n, 7),), elewiseType="ELEWISE_CAST", outTensorType="ACL_BF16")
case("Elewise", "QUANT", lambda n: (h(n, 32),), elewiseType="ELEWISE_QUANT", quantParam={"inputScale": 70.1})
for kind, x in (("QUANT", h), ("DEQUANT", ints)):
    mode = {"elewiseType": f"ELEWISE_{kind}_PER_CHANNEL"}
    case("Elewise", f"{kind}-offset", lambda n, x=x: (x(n, 9), scales(9, dtype=f16), ints(9)), **mode)
    case("Elewise", f"{kind}-no-offset", lambda n, x=x: (x(n, 9), scales(1, dtype=f16), None), **mode)

for kind in ("RELU", "GELU", "FAST_GELU", "FASTER_GELU_FORWARD", "SWISH", "SIGMOID", "SWIGLU_FORWARD", "LOG"):
    case("Activation", kind, lambda n: (b(n, 14),), activationType=f"ACTIVATION_{kind}", scale=0.6)
case("Activation", "erf", lambda n: (f(n, 99),), activationType="ACTIVATION_GELU", geluMode="NONE_MODE")
case("Activation", "backward", lambda n: (h(3, n), h(3, 2 * n)), activationType="ACTIVATION_SWIGLU_BACKWARD")
case("SwigluQuant", "rows", lambda n: (h(n, 64),))
case("Where", "broadcast", lambda n: (ints(7) % 2, h(n, 7), h(7)))
case("Fill", "mask", lambda n: (b(n, 7), ints(7) > 0), withMask=True, value=[-2.5])
case("Fill", "saturated", lambda n: (ints(n, 7, dtype=i32), ints(7) % 2), withMask=True, value=[1e20])
case("Fill", "new", lambda n: (), withMask=False, value=[3], outDim=[2, 3])
case("Softmax", "last", lambda n: (b(3, n),), axes=[-1])
case("Softmax", "joint", lambda n: (f(2, n, 3, 2),), axes=[1, 2])
case("FastSoftMax", "two", lambda n: (h(68),), headNum=2, qSeqLen=[3, 5])
case("FastSoftMaxGrad", "two", lambda n: (h(68), h(68)), headNum=2, qSeqLen=[3, 5])
case("FaUpdate", "three", lambda n: (f(3, n), f(3, n, 8)), sp=3)
case("Reduce", "sum", lambda n: (h(n, 3, 4),), reduceType="REDUCE_SUM", axis=[2, 0])
case("Reduce", "min", lambda n: (ints(n, 3, dtype=i32),), reduceType="REDUCE_MIN", axis=[0])
case("Reduce", "max-nan", lambda n: (np.log(f(n, 2) + 1).astype(bf16),), reduceType="REDUCE_MAX", axis=[1])
case("Cumsum", "rows", lambda n: (b(n, 3),), axes=[0])

case("Linear", "bias", lambda n: (b(2, n, 24), b(9, 24), b(9)))
case("Linear", "batched", lambda n: (h(2, 24, n), h(2, 24, 9), f(2, 9)), transposeA=True, transposeB=False)
case("Linear", "nz", lambda n: (h(n, 32), nz_tensor(h(48, 32))), hasBias=False)
case("Linear", "nz-logical", lambda n: (h(n, 32), nz_tensor(h(48, 32), logical_shape=True)), hasBias=False)
case("Linear", "accumulate", lambda n: (h(n, 24), h(9, 24), f(n, 9)), hasBias=False, enAccum=True)
case("Linear", "einsum", lambda n: (h(n, 3, 8), h(3, 7, 8)), hasBias=False, matmulType="MATMUL_EIN_SUM")
case(
    "Linear",
    "packed-scales",
    lambda n: (ints(n, 64), ints(9, 64), ints(9, dtype=i32), packed_scales(f(9) / 999)),
    outDataType="ACL_FLOAT16",
)
case(
    "Linear",
    "per-token",
    lambda n: (ints(n, 64), ints(9, 64), scales(9), scales(n)),
    **{"outDataType": "ACL_BF16", "quantMode": "PER_TOKEN", "hasBias": False},
)
case("Transdata", "to-nz", lambda n: (ints(3 * n, 40),), transdataType="ND_TO_FRACTAL_NZ")
case("Transdata", "to-nd", lambda n: (nz_tensor(b(2, 21, 40)),), transdataType="FRACTAL_NZ_TO_ND", outCrops=[21, 40])
case("GroupedMatmulInplaceAdd", "three", lambda n: (h(4, n), h(n, 3), vector(2, 2, n, dtype=i64), f(12, 3)))
for kind, rows in (("UP", 128), ("DOWN", 256)):
    case(
        "GroupedMatmulWithRouting",
        kind,
        lambda n, rows=rows: (h(rows, 32), h(128, 32, 32), np.sort(index(250, 128)), index(128, 256)),
        **{"topK": 2, "groupedMatmulType": f"GROUPED_MATMUL_{kind}"},
    )

INT8 = {"quantType": "QUANT_INT8"}
DYNAMIC = INT8 | {"dynamicQuantType": "DYNAMIC_QUANT_SYMMETRIC"}


def norm(name, label, kind, make, **fields):
    layer = f"{'RMS' if name.startswith('Rms') else 'LAYER'}_NORM_{kind.upper()}"
    case(name, f"{kind}-{label}", make, layerType=layer, **{f"{kind}Param": {"epsilon": 0.1} | fields})


norm("RmsNorm", "gemma", "norm", lambda n: (b(n, 48), b(1, 1, 48)), modelType="GEMMA_MODEL")
norm("RmsNorm", "fast", "norm", lambda n: (h(n, 48), h(48)), precisionMode="HIGH_PERFORMANCE_MODE")
norm("RmsNorm", "tiny-epsilon", "norm", lambda n: (h(n, 48) * 0, h(48)), epsilon=1e-12)
norm("RmsNorm", "rstd", "norm", lambda n: (f(n, 3, 8), f(3, 8)), rstd=True)
norm("RmsNorm", "bias", "preNorm", lambda n: (h(n, 48), h(48), h(n, 48), h(48)), hasBias=True)
norm("RmsNorm", "plain", "postNorm", lambda n: (h(n, 48), h(n, 48), h(48)))
norm("RmsNorm", "int8", "postNorm", lambda n: (h(n, 64), h(n, 64), h(64), *static_quant()), **INT8)
norm("RmsNorm", "int8", "preNorm", lambda n: (h(n, 48), h(n, 48), h(48), h(48), *static_quant()), **INT8)
for name in ("RmsNorm", "LayerNorm"):
    norm(name, "int8", "norm", lambda n: (h(n, 48), h(48), h(48), *static_quant()), **INT8)
    norm(name, "dynamic", "norm", lambda n: (h(n, 48), h(48), h(48)), **DYNAMIC)
norm("LayerNorm", "two-axes", "norm", lambda n: (f(n, 3, 7), f(3, 7), f(3, 7)), beginNormAxis=1)
for kind in ("preNorm", "postNorm"):
    norm("LayerNorm", "zoom", kind, lambda n: (h(n, 48), h(n, 48), h(48), h(48)), zoomScaleValue=0.5)
norm("LayerNorm", "int8", "postNorm", lambda n: (h(n, 48), h(n, 48), h(48), h(48), *static_quant()), **INT8)
norm("RmsNormWithStride", "rows", "norm", lambda n: (h(n, 16), h(16), [8, 1], [n]))
norm("LayerNormWithStride", "columns", "norm", lambda n: (h(n, 16), h(16), h(16), [1, n], [0]), beginNormAxis=1)
case("CohereLayerNorm", "heads", lambda n: (h(n, 3, 8), h(3, 8)), epsilon=0.1)
case("GatherPreRmsNorm", "rows", lambda n: (h(n, 48), h(3, 48), index(3, n), h(1, 48)))
case("RmsNormBackward", "rows", lambda n: (h(n, 48), h(n, 48), scales(n, 1, size=1), h(48)))

for pieces in (2, 4, 32):
    case("Rope", pieces, lambda n: (h(n, 128), h(n, 64), h(n, 32), h(n, 32), vector(n)), rotaryCoeff=pieces)
case(
    "Rope",
    "by-position",
    lambda n: (b(2, n, 2, 32), b(2 * n, 32), b(12, 32), b(12, 32), vector(n + 2, n - 2)),
    cosFormat=1,
)
case("RopeGrad", "two", lambda n: (h(5, 256), h(5, 256), h(4, 128), h(4, 128)), qSeqLen=[2, 3])
case("RopeQConcat", "heads", lambda n: (h(n, 32), h(n, 16), h(n, 16), h(n, 2, 16)))
case("DynamicNTK", "two", lambda n: (index(99, n), scales(2, 16), vector(2, n - 2)), outDataType="ACL_FLOAT16")


def slots(n):
    return (rng.permutation(n) * 3 - 3).astype(i32)


case(
    "NormRopeReshape", "slots", lambda n: (h(n, 1, 16), h(16), h(n, 16), h(n, 16), h(n, 16), slots(n), h(2, 16, 1, 32))
)
case("Gather", "axis", lambda n: (b(3, 5, 2), index(5, n, 2, dtype=u32)), axis=1)
case("Gather", "batch", lambda n: (h(n, 2, 5, 3), index(5, n, 4)), axis=2, batchDims=1)
case("Concat", "rows", lambda n: (b(n, 3), b(2, 3)), concatDim=-2)
case("Split", "equal", lambda n: (b(3 * n, 3),), splitDim=0, splitNum=3)
case("Split", "sizes", lambda n: (h(n, 5),), splitDim=1, splitNum=2, splitSizes=[1, 4])
case("Slice", "from-the-end", lambda n: (b(n, n + 1, 4),), offsets=[-3, 2, 1], size=[2, -1, 2])
case("Transpose", "three", lambda n: (ints(n, 2, 3),), perm=[2, 0, 1])
case("AsStrided", "overlapping", lambda n: (h(n, 4),), size=[3, 4], stride=[2, 3], offset=[1])
case("Repeat", "more-axes", lambda n: (b(n, 2),), multiples=[2, 3, 1])
case("SetValue", "box", lambda n: (b(n, 5), b(2, 3)), starts=[1, 2], ends=[3, 5], strides=[1, 1])
case("IndexAdd", "alpha", lambda n: (h(2, 3), index(3, n), h(2, n), h(1)), indexType="INDEX_ADD", axis=-1)
case("IndexAdd", "valid", lambda n: (b(3, 2), index(3, n), b(n, 2), vector(n - 2)), indexType="INDEX_ADD_VALID")
case("ScatterElementsV2", "add", lambda n: (b(n, 9), index(3, n, 4), b(n, 4)), reduction="ADD")
case("ScatterElementsV2", "set", lambda n: (ints(n, 9), index(9, 2, 1), ints(2, 1)))
case("Onehot", "inner", lambda n: (index(6, n, 2), vector(7), vector(-1)), axis=1, depth=4)
case("Nonzero", "matrix", lambda n: (index(2, n, 3, dtype=i64),))
case("Pad", "last", lambda n: (h(n, 4), index(1, 1, n), vector([2], [n - 2]), index(9, 2, 8, dtype=i64)))
case(
    "Unpad",
    "two",
    lambda n: (index(9, 2, n, dtype=i64), vector([2], [5]), vector([1], dtype=i64), vector([n - 2], [n - 3])),
)
case("PadWithHiddenState", "two", lambda n: (h(5, n),), qSeqLen=[2, 3], maxSeqLen=4)
case("UnpadWithHiddenState", "two", lambda n: (h(2, 4, n),), qSeqLen=[2, 3], maxSeqLen=4)
case("GenAttentionMask", "two", lambda n: (h(2, 1, n, n),), headNum=2, seqLen=[2, 3])


def by_head(n, *offsets):
    caches = h(3, 16, 1, 32), h(3, 16, 1, 32)
    return h(n + 4, 2, 32), h(n + 4, 2, 32), *caches, vector(0, 12, -1, 30), vector(2, 0, 1, 3), vector(n, 4), *offsets


case("ReshapeAndCache", "plain", lambda n: (b(n, 2, 8), b(n, 2, 4), b(2, 16, 2, 8), b(2, 16, 2, 4), slots(n)))
case("ReshapeAndCache", "keys", lambda n: (ints(n, 2, 8), ints(2, 16, 2, 8), slots(n)), kvCacheCfg="K_CACHE_V_BYPASS")
case(
    "ReshapeAndCache",
    "nz",
    lambda n: (ints(n, 2, 32), h(n, 2, 16), nz_tensor(ints(2, 16, 64)), nz_tensor(h(2, 16, 32)), slots(n)),
    kvCacheCfg="K_CACHE_V_CACHE_NZ",
)
case("ReshapeAndCache", "window", by_head, compressType="COMPRESS_TYPE_KVHEAD")
case("ReshapeAndCache", "mean", lambda n: by_head(n, vector(1, 2, 0, -1)), compressType="COMPRESS_TYPE_KVHEAD_ROPE")
case("ReshapeAndCacheOmni", "gap", lambda n: by_head(n, vector(1, 2, 0, -1)))
case(
    "ReshapeAndCacheWithStride",
    "keys",
    lambda n: (h(n, 2, 8), h(2, 16, 2, 8), slots(n), [8, 1, 2], [3]),
    kvCacheCfg="K_CACHE_V_BYPASS",
)
case("KvCache", "two", lambda n: (h(n, 16), vector(1), h(2, 2, 9, 16), vector(4, n), vector(2, n - 2)))
case("BlockCopy", "fan-out", lambda n: (b(n, 2, 1, 4), b(n, 2, 1, 4), vector(0, 1), vector(4, 2, 3), vector(2, 3)))
case(
    "PagedCacheLoad",
    "running-totals",
    lambda n: (
        h(4, 4, 1, 16),
        h(4, 4, 1, 16),
        index(4, 2, 3),
        vector(1, 3, n + 2),
        h(n + 3, 1, 16),
        h(n + 3, 1, 16),
        vector(5, 0),
    ),
    **{"kvCacheCfg": "K_CACHE_V_CACHE_ND", "isSeqLensCumsumMode": True, "hasSeqStarts": True},
)

HEADS = {"headNum": 4, "kvHeadNum": 2, "qkScale": 0.25}
PREFILL = HEADS | {"calcType": "PA_ENCODER"}
EXACT = {"kernelType": "KERNELTYPE_HIGH_PRECISION"}


def band(side, hidden, dtype=f16, width=None):
    shown = np.tri(side, dtype=bool) & ~np.tri(side, k=-(width or side), dtype=bool)
    return np.where(shown, 0, hidden).astype(dtype)


def scattered(*shape, dtype=f16):
    """A mask that holds 1 for a quarter of the keys, though never for a query's own."""
    return (index(4, *shape) // 3 * (1 - np.eye(*shape[-2:]))).astype(dtype)


def alibi_tile(bias):
    rows, columns = np.indices((256, 256))
    return np.where(columns <= rows, bias(abs(rows - columns), columns), 60000).astype(f16)


def prefill(*masks, make=h, after=()):
    return lambda n: (*(make(n + 4, heads, 16) for heads in (4, 2, 2)), *masks, [n, 0, 3], *after)


def masked(label, kind, mask, after=(), **fields):
    inputs = prefill(mask, make=b if mask.dtype == bf16 else h, after=after)
    case("SelfAttention", label, inputs, **PREFILL, maskType=f"MASK_TYPE_{kind}", **fields)


case("SelfAttention", "unmasked", prefill(), **PREFILL)
masked("added-mask", "NORM", scattered(3, 8, 8))
masked("hiding-mask", "NORM", scattered(8, 8, dtype=bf16), isTriuMask=1)
masked("alibi", "ALIBI", b(4, 8, 8))
masked("causal", "NORM_COMPRESS", band(128, -10000), isTriuMask=1)
masked("causal-flags", "NORM", band(128, 1, bf16), isTriuMask=1)
masked("causal-with-infinity", "NORM_COMPRESS", band(128, -np.inf, bf16), isTriuMask=1)
masked("window", "SLIDING_WINDOW_COMPRESS", band(512, -np.inf, width=2), windowSize=2)
masked("full-window", "SLIDING_WINDOW_NORM", band(8, -np.inf, width=2) + h(8, 8), windowSize=2)
masked("tall", "ALIBI_COMPRESS", h(4, 9, 128), [f(4)], **EXACT)
masked("slopes", "ALIBI_COMPRESS", alibi_tile(lambda distance, key: distance), [f(4)], **EXACT)
masked("roots", "ALIBI_COMPRESS_SQRT", alibi_tile(lambda distance, key: distance**0.5), [f(4)], **EXACT)
masked("rising", "ALIBI_COMPRESS_LEFT_ALIGN", alibi_tile(lambda distance, key: key), [f(4)], **EXACT)
masked("falling", "ALIBI_COMPRESS_LEFT_ALIGN", alibi_tile(lambda distance, key: -key), [f(4)], **EXACT)
case(
    "SelfAttention",
    "blocks-above-the-diagonal",
    lambda n: (h(135, 4, 16), h(150, 2, 16), h(150, 2, 16), h(4, 140, 150), [[130, n - 2], [130 + n, 9]]),
    **PREFILL | EXACT | {"maskType": "MASK_TYPE_ALIBI", "isTriuMask": 1},
)
case("SelfAttention", "logn", prefill(after=[scales(9, size=1)]), **PREFILL, **EXACT, scaleType="SCALE_TYPE_LOGN")
case("SelfAttention", "latent", lambda n: (h(2, 64), h(n, 32), [[1, 1], [2, n - 2]]), **PREFILL, mlaVHeadSize=8)
case(
    "SelfAttention",
    "bnsd",
    lambda n: (b(2, 4, n, 8), b(2, 2, n, 8), b(2, 2, n, 8), [n, 2]),
    **PREFILL,
    inputLayout="TYPE_BNSD",
)
case(
    "SelfAttention",
    "int8",
    prefill(make=ints, after=[scales(4, size=1e-4), index(1, 4), scales(4, size=1e-3), index(1, 4)]),
    **PREFILL | {"quantType": "TYPE_QUANT_QKV_ONLINE", "outDataType": "ACL_FLOAT16"},
)
case(
    "SelfAttention",
    "int8-offline",
    prefill(make=ints, after=[scales(4, size=1e-4), index(1, 4), scales(4, size=1e-3), index(1, 4), scales(4)]),
    **PREFILL | {"quantType": "TYPE_QUANT_QKV_OFFLINE", "outDataType": "ACL_FLOAT16"},
)
case(
    "SelfAttention",
    "idle",
    lambda n: (h(n, 64), h(n, 32), h(n, 32), h(3, 9, 32), h(3, 9, 32), [4, 2, n], [2, 1, n - 3], vector(0), [1, 0, 1]),
    **HEADS | {"batchRunStatusEnable": True},
)
case(
    "SelfAttention",
    "cached",
    lambda n: (h(n, 64), h(n, 32), h(n, 32), h(2, 2, 9, 32), h(2, 2, 9, 32), [4, n], [2, n - 2], vector(1)),
    **HEADS | {"qScale": 0.7, "clampType": "CLAMP_TYPE_MIN_MAX", "clampMin": -0.5, "clampMax": 0.6},
)
case(
    "SelfAttention",
    "ring",
    lambda n: (h(2, 64), h(2, 32), h(2, 32), h(1, 2, 4, 32), h(1, 2, 4, 32), [2, n], [1, 1], vector(0)),
    **HEADS | {"calcType": "DECODER", "cacheType": "CACHE_TYPE_SWA", "windowSize": 4},
    maskType="MASK_TYPE_SLIDING_WINDOW_NORM",
)


def paged(n, make=h, size=16, heads=2):
    """Three sequences, one without keys. Unused blocks hold NaN, and unused table entries lead nowhere."""
    caches = make(5, 16, heads, size), make(5, 16, heads, size)
    for cache in caches if make is not ints else ():
        cache[0] = cache[2, n:] = np.nan
    return *caches, vector([3, 2], [-7, -7], [1, 99]), [16 + n, 0, n]


case(
    "SelfAttention",
    "prefix",
    lambda n: (h(n, 4, 16), *paged(n)[:3], [n - 2, 0, 2], [16 + n, 0, n]),
    **HEADS | EXACT | {"calcType": "PREFIX_ENCODER", "maskType": "MASK_TYPE_CAUSAL_MASK", "isTriuMask": 1},
)
for label, mask in (("tall", h(4, 21, 128)), ("tile", alibi_tile(lambda distance, key: distance))):
    case(
        "SelfAttention",
        f"prefix-{label}",
        lambda n, mask=mask: (h(n, 4, 16), *paged(n)[:3], mask, [n - 2, 0, 2], [16 + n, 0, n], f(4)),
        **HEADS | EXACT | {"calcType": "PREFIX_ENCODER", "maskType": "MASK_TYPE_ALIBI_COMPRESS", "isTriuMask": 1},
    )
case(
    "PagedAttention",
    "int8",
    lambda n: (ints(3, 4, 16), *paged(n, ints), scales(4, size=1e-4), scales(4, size=1e-5), scales(4, size=80)),
    **HEADS | {"quantType": "TYPE_QUANT_QKV_OFFLINE", "outDataType": "ACL_FLOAT16", "qScale": 3},
)
case("PagedAttention", "plain", lambda n: (b(3, 4, 16), *paged(n, b)), **HEADS, qScale=0.7)
case("PagedAttention", "alibi", lambda n: (h(3, 4, 16), *paged(n), h(3, 4, 1, 32)), **HEADS, maskType="MASK_TYPE_ALIBI")
case("PagedAttention", "idle", lambda n: (h(3, 4, 16), *paged(n), [n % 3, 1, 1]), **HEADS, batchRunStatusEnable=True)
for kind in ("SPEC", "NORM"):
    mode = {"calcType": "CALC_TYPE_SPEC", "maskType": f"MASK_TYPE_{kind}"}
    case(
        "PagedAttention",
        f"speculative-{kind}",
        lambda n: (h(n, 4, 16), *paged(n), h(32, 32), [n - 2, 0, 2]),
        **HEADS,
        **mode,
    )
case(
    "PagedAttention",
    "dequantising",
    lambda n: (h(3, 4, 16), *paged(n, ints), scales(32), index(9, 32), scales(32), index(9, 32)),
    **HEADS | {"quantType": "TYPE_DEQUANT_FUSION", "hasQuantOffset": True},
)
case(
    "PagedAttention",
    "razor",
    lambda n: (h(2, 4, 16), h(5, 16, 1, 16), h(5, 16, 1, 16), index(5, 4, 2), [n, 20, 3, 17], f(5, 16)),
    **HEADS | {"compressType": "COMPRESS_TYPE_KVHEAD_ROPE"},
)
case(
    "MultiLatentAttention",
    "decode",
    lambda n: (
        h(n, 8, 512),
        h(n, 8, 64),
        h(2, 128, 1, 512),
        h(2, 128, 1, 64),
        vector([1], [0]),
        [9, n],
        h(n, 9),
        [2, n - 2],
    ),
    **{"headNum": 8, "kvHeadNum": 1, "qkScale": 0.04, "cacheMode": "KROPE_CTKV"},
    **{"calcType": "CALC_TYPE_SPEC_AND_RING", "maskType": "MASK_TYPE_SPEC"},
)
case(
    "MultiLatentAttention",
    "table",
    lambda n: (
        *(h(n, 8, 512), h(n, 8, 64), h(2, 128, 1, 512), h(2, 128, 1, 64), vector([1], [0]), [9, n]),
        np.where(np.tri(133, 128, -3), 0, -10000).astype(f16),
        [2, n - 2],
    ),
    **{"headNum": 8, "kvHeadNum": 1, "qkScale": 0.04, "cacheMode": "KROPE_CTKV"},
    **{"calcType": "CALC_TYPE_SPEC", "maskType": "MASK_TYPE_MASK_FREE"},
)


def two_parts(n):
    return h(n, 2, 128), h(n, 2, 64), h(n, 2, 128), h(n, 2, 64), h(n, 2, 128)


case(
    "MultiLatentAttention",
    "prefill",
    lambda n: (*two_parts(n), [2, n - 2], [2, n - 2], band(512, -10000)),
    **{"headNum": 2, "kvHeadNum": 2, "qkScale": 0.07, "cacheMode": "KROPE_CTKV"},
    **{"calcType": "CALC_TYPE_PREFILL", "maskType": "MASK_TYPE_MASK_FREE"},
)
case(
    "MultiLatentAttention",
    "window",
    lambda n: (*two_parts(n), [2, n - 2], [2, n - 2], band(8, -np.inf, width=2) + h(8, 8)),
    **{"headNum": 2, "kvHeadNum": 2, "qkScale": 0.07, "cacheMode": "KROPE_CTKV"},
    **{"calcType": "CALC_TYPE_PREFILL", "maskType": "MASK_TYPE_SWA_NORM", "windowSize": 2},
)
case(
    "RingMLA",
    "merge",
    lambda n: (*two_parts(n), band(512, -10000), [[2, n - 2], [0, n]], h(n, 2, 128), f(2, n)),
    **{"headNum": 2, "qkScale": 0.07, "calcType": "CALC_TYPE_DEFAULT", "maskType": "MASK_TYPE_TRIU"},
)
case(
    "LaserAttention",
    "window",
    lambda n: (*b(3, 1, 1, 512, 128), None, None, None, band(512, 1, bf16), None, None, None),
    **{"headNum": 1, "inputLayout": "BNSD", "scaleValue": 0.08, "preTokens": 256},
)

case(
    "GroupTopk",
    "sums",
    lambda n: (h(n, 24), np.arange(1024, dtype=i32)),
    groupNum=4,
    k=2,
    n=2,
    groupMultiFlag="SUM_MULTI_MAX",
)
case(
    "FusedAddTopkDiv",
    "mapped",
    lambda n: (f(n, 32), f(32), index(4, 32), index(99, 32, 3)),
    **{"groupNum": 8, "groupTopk": 3, "n": 2, "k": 4, "scale": 2.5, "enableExpertMapping": True},
)
case("Gating", "all", lambda n: (index(6, 2 * n), np.arange(2 * n, dtype=i32)), topkExpertNum=2, cumSumNum=6)
case(
    "Gating",
    "some",
    lambda n: (index(6, n), np.arange(n, dtype=i32)),
    topkExpertNum=1,
    cumSumNum=6,
    deviceExpert=[4, 1],
)
case("Sort", "ties-and-nan", lambda n: (np.log(f(n, 9).round() + 1).astype(bf16),), num=[6])
case("Sort", "infinity", lambda n: (np.tile(vector(np.inf, 1, np.nan, dtype=f32), (n, 1)),), num=[2])
case("Multinomial", "seeded", lambda n: (probs(n, 40),), numSamples=9, randSeed=3_000_000_000)


def sampling(kind, make, **fields):
    def inputs(n):
        rows = 3 if "randSeeds" in fields else n
        filters = [index(20, rows, 1)] * kind.startswith("BATCH") + [scales(rows, 1, dtype=f16, size=0.7)]
        return probs(rows, 40), *filters, *make(rows)

    case("TopkToppSampling", kind, inputs, topkToppSamplingType=f"{kind}_SAMPLING", **fields)


sampling("SINGLE_TOPK", lambda rows: (), topk=9, randSeed=7)
sampling("BATCH_TOPK_MULTINOMIAL", lambda rows: (), randSeeds=[0, 5, 9])
sampling("BATCH_TOPK_MULTINOMIAL_LOGPROBS", lambda rows: [scales(rows, 1, size=0.6)], logProbsSize=30)
sampling("BATCH_TOPK_EXPONENTIAL_LOGPROBS", lambda rows: [abs(h(rows, 40))], logProbsSize=30)
sampling("BATCH_TOPK_EXPONENTIAL", lambda rows: [abs(h(rows, 40))])


def make_case(label, *sizes):
    """Return the operation, the standard of its precision, and its inputs for each size."""
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
    name, make, param = CASES[label]
    quantises = name == "SwigluQuant" or "QUANT" in label or "QUANT_INT8" in str(param)
    with np.errstate(all="ignore"):
        inputs = [make(n) for n in sizes]
    return atb_py.Operation(f"{name}Operation", param), "quantising" if quantises else "float", *inputs
