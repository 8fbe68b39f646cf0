"""Matrix products. Scales keep the results near 1, where the standards' limits mean the most."""

from __future__ import annotations

from typing import Any

import numpy as np

from atb_py._samples.draw import Array, Draw, Sample, Table, exact, i64, nz, quantising, rounded

_NO_BIAS = {"hasBias": False}


def _scales(d: Draw, *shape: int, about: float) -> Array:
    """With few significant bits, since a device may drop the last ones of a packed scale."""
    return d.f16(*shape, low=0.5, high=1).astype(np.float32) * np.float32(about)


def _dequantised(d: Draw, dtype: str) -> Sample:
    scales = _scales(d, 1, 48, about=2**-15)
    packed = scales.view(np.uint32).astype(np.int64) if dtype == "float16" else scales
    return rounded({"outDataType": dtype}, d.i8(9, 64), d.i8(48, 64), d.ints(1, 48, high=999), packed)


def _per_token(d: Draw) -> Sample:
    param = _NO_BIAS | {"outDataType": "float16", "quantMode": "PER_TOKEN"}
    return rounded(param, d.i8(9, 64), d.i8(48, 64), _scales(d, 48, about=2**-8), _scales(d, 9, about=2**-7))


def _routed(d: Draw, kind: str, rows: int) -> Sample:
    experts = np.concatenate([d.distinct(2, 128) for _ in range(128)])
    totals = np.cumsum(np.bincount(experts, minlength=128), dtype=np.int32)
    tokens = (np.argsort(experts, kind="stable") // 2).astype(np.int32)
    param = {"topK": 2, "groupedMatmulType": f"GROUPED_MATMUL_{kind}"}
    return rounded(param, d.f16(rows, 32), d.f16(128, 32, 32), totals, tokens)


def _feed_forward(d: Draw, *groups: int) -> Sample:
    """The sizes are fixed by ATB."""
    up = [nz(d.i8(*groups, 7168, 4096)), _scales(d, *groups, 4096, about=2**-10), _scales(d, 4, about=2**-9)]
    down = [nz(d.i8(*groups, 7168, 2048)), _scales(d, *groups, 7168, about=2**-12)]
    return rounded({}, d.i8(4, 7168), *up, *([i64(4)] if groups else []), *down)


def _strided_batch(d: Draw) -> Sample:
    sizes: dict[str, Any] = {"m": [16, 32], "n": [16, 32], "k": [32, 32], "lda": [32, 32], "ldb": [16, 32]}
    strides = {"ldc": [16, 32], "strideA": [512, 1024], "strideB": [512, 1024], "strideC": [256, 1024]}
    return rounded({"batch": 2, "headNum": 2} | sizes | strides, d.f16(3072), d.f16(3072))


def _mla_preprocess(d: Draw) -> Sample:
    tokens, heads = 3, 16

    def projection(columns: int, rows: int) -> list[Any]:
        norm = [d.f16(columns), d.f16(columns, low=-0.125, high=0.125)]
        quantisation = [np.array([1 / 64], np.float16), np.array([0], np.int8)]
        scales = _scales(d, rows, about=2**-19).view(np.uint32).astype(np.int64)
        return [*norm, *quantisation, nz(d.i8(1, columns // 32, rows, 32)), scales, d.ints(rows, high=999)]

    projections = [*projection(7168, 2112), *projection(1536, heads * 192)]
    latent = [d.f16(512), d.f16(tokens, 64), d.f16(tokens, 64), d.f16(heads, 128, 512, low=-0.25, high=0.25)]
    caches = [d.f16(1, 128, 1, 512), d.f16(1, 128, 1, 64), d.distinct(tokens, 128)]
    param = {"cacheMode": "KROPE_CTKV"}
    return quantising(param, d.f16(tokens, 7168), *projections, *latent, *caches, d.f16(1), d.f16(heads))


SAMPLES: Table = {
    "Linear": lambda d: rounded(_NO_BIAS, d.f16(9, 72), d.f16(41, 72)),
    "Linear/accumulate": lambda d: rounded(_NO_BIAS | {"enAccum": True}, d.f16(9, 64), d.f16(48, 64), d.floats(9, 48)),
    "Linear/batched": lambda d: rounded(_NO_BIAS | {"transposeB": False}, d.f16(3, 9, 64), d.f16(3, 64, 48)),
    "Linear/bias": lambda d: rounded({}, d.bf16(9, 64), d.bf16(48, 64, low=-0.125, high=0.125), d.bf16(1, 48)),
    "Linear/dequant_bfloat16": lambda d: _dequantised(d, "bfloat16"),
    "Linear/dequant_float16": lambda d: _dequantised(d, "float16"),
    "Linear/einsum": lambda d: rounded(_NO_BIAS | {"matmulType": "MATMUL_EIN_SUM"}, d.f16(9, 3, 64), d.f16(3, 48, 64)),
    "Linear/nz": lambda d: rounded(_NO_BIAS, d.f16(9, 64), nz(d.f16(1, 4, 48, 16))),
    "Linear/per_token": _per_token,
    "Transdata/to_nz": lambda d: exact({"transdataType": "ND_TO_FRACTAL_NZ"}, d.f16(3, 40, 50)),
    "Transdata/to_nd": lambda d: exact(
        {"transdataType": "FRACTAL_NZ_TO_ND", "outCrops": [40, 50]}, nz(d.f16(3, 4, 48, 16))
    ),
    "GroupedMatmulWithRouting/up": lambda d: _routed(d, "UP", 128),
    "GroupedMatmulWithRouting/down": lambda d: _routed(d, "DOWN", 256),
    "GroupedMatmulInplaceAdd": lambda d: rounded({}, d.f16(16, 96), d.f16(96, 48), i64(32, 96), d.floats(32, 48)),
    "GmmDeqSwigluQuantGmmDeq": lambda d: _feed_forward(d, 1),
    "MmDeqSwigluQuantMmDeq": _feed_forward,
    "StridedBatchMatmul": _strided_batch,
    "MlaPreprocess": _mla_preprocess,
}
