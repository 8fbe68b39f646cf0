"""Element-wise operators, norms, softmax and routing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from atb_py._samples.draw import Array, Draw, Sample, Table, exact, i32, i64, quantising, rounded

_ROWS = (7, 160)
_PACKED = {"headNum": 2, "qSeqLen": [16, 32]}
_PACKED_SIZE = 2 * (16 * 16 + 32 * 32)
_INT8 = {"quantType": "QUANT_INT8"}
_DYNAMIC = _INT8 | {"dynamicQuantType": "DYNAMIC_QUANT_SYMMETRIC"}
_LAST_AXIS = {"beginNormAxis": 1, "beginParamsAxis": 1}


def _elewise(kind: str, **fields: Any) -> dict[str, Any]:
    return {"elewiseType": f"ELEWISE_{kind}", **fields}


def _activation(kind: str, dtype: str, low: float = -4, **fields: Any) -> Callable[[Draw], Sample]:
    param = {"activationType": f"ACTIVATION_{kind}", **fields}
    return lambda d: rounded(param, d.floats(*_ROWS, dtype=dtype, low=low, high=4))


def _norm(family: str, kind: str, **fields: Any) -> dict[str, Any]:
    key = {"NORM": "normParam", "PRENORM": "preNormParam", "POSTNORM": "postNormParam"}[kind]
    return {"layerType": f"{family}_NORM_{kind}", key: fields}


def _rows(d: Draw, count: int = 1) -> list[Array]:
    return [d.f16(*_ROWS) for _ in range(count)]


def _weights(d: Draw, count: int = 1) -> list[Array]:
    return [d.f16(_ROWS[1]) for _ in range(count)]


def _scale_and_offset() -> list[Array]:
    return [np.array([1 / 32], np.float16), np.array([3], np.int8)]


def _truths(d: Draw) -> Array:
    return d.ints(*_ROWS, high=2, dtype="int8")


def _strided(d: Draw, param: dict[str, Any], weights: int) -> Sample:
    return rounded(param, *_rows(d), *_weights(d, weights), i64(_ROWS[1], 1), i64(0))


def _per_channel(d: Draw) -> list[Array]:
    return [d.f16(160, low=1 / 64, high=1 / 16), d.ints(160, low=-9, high=9, dtype="int8")]


def _norm_rope_reshape(d: Draw) -> Sample:
    rope = [d.f16(5, 64) for _ in range(3)]
    return rounded({}, d.f16(5, 1, 512), d.f16(512), *rope, d.distinct(5, 32), d.f16(2, 16, 1, 576))


SAMPLES: Table = {
    "Addcustom": lambda d: exact({}, d.ints(8, 512, high=10**6), d.ints(8, 512, high=10**6)),
    "Activation/fast_gelu": _activation("FAST_GELU", "float16"),
    "Activation/faster_gelu": _activation("FASTER_GELU_FORWARD", "float16"),
    "Activation/gelu": _activation("GELU", "float16"),
    "Activation/gelu_erf": _activation("GELU", "float32", geluMode="NONE_MODE"),
    "Activation/log": _activation("LOG", "float32", low=0.125),
    "Activation/relu": _activation("RELU", "float32"),
    "Activation/sigmoid": _activation("SIGMOID", "float16"),
    "Activation/swiglu": _activation("SWIGLU_FORWARD", "bfloat16"),
    "Activation/swiglu_backward": lambda d: rounded(
        {"activationType": "ACTIVATION_SWIGLU_BACKWARD"}, d.f16(7, 80), d.f16(7, 160)
    ),
    "Activation/swish": _activation("SWISH", "float16"),
    "Elewise/add": lambda d: rounded(_elewise("ADD"), *_rows(d), *_weights(d)),
    "Elewise/and": lambda d: exact(_elewise("LOGICAL_AND"), _truths(d), _truths(d)),
    "Elewise/cast": lambda d: exact(_elewise("CAST", outTensorType="bfloat16"), d.floats(*_ROWS)),
    "Elewise/cos": lambda d: rounded(_elewise("COS"), d.floats(*_ROWS, high=7)),
    "Elewise/dequant_per_channel": lambda d: rounded(_elewise("DEQUANT_PER_CHANNEL"), d.i8(*_ROWS), *_per_channel(d)),
    "Elewise/divide": lambda d: rounded(_elewise("REALDIV"), *_rows(d), d.f16(*_ROWS, low=0.5)),
    "Elewise/dynamic_quant": lambda d: quantising(_elewise("DYNAMIC_QUANT"), *_rows(d)),
    "Elewise/equal": lambda d: exact(_elewise("EQUAL"), *(x.round() for x in _rows(d, 2))),
    "Elewise/greater": lambda d: exact(_elewise("GREATER"), *_rows(d, 2)),
    "Elewise/less": lambda d: exact(_elewise("LESS"), *_rows(d, 2)),
    "Elewise/multiply": lambda d: rounded(_elewise("MUL"), d.bf16(*_ROWS), d.bf16(7, 1)),
    "Elewise/negative": lambda d: rounded(_elewise("NEG"), *_rows(d)),
    "Elewise/not": lambda d: exact(_elewise("LOGICAL_NOT"), _truths(d)),
    "Elewise/or": lambda d: exact(_elewise("LOGICAL_OR"), _truths(d), _truths(d)),
    "Elewise/quant": lambda d: quantising(_elewise("QUANT", quantParam={"inputScale": 100}), *_rows(d)),
    "Elewise/quant_per_channel": lambda d: quantising(_elewise("QUANT_PER_CHANNEL"), *_rows(d), *_per_channel(d)),
    "Elewise/scale": lambda d: rounded(_elewise("MULS", mulsParam={"varAttr": 1.5}), *_rows(d)),
    "Elewise/sin": lambda d: rounded(_elewise("SIN"), *_rows(d)),
    "Elewise/subtract": lambda d: rounded(_elewise("SUB"), *_rows(d, 2)),
    "Elewise/tanh": lambda d: rounded(_elewise("TANH"), *_rows(d)),
    "Fill": lambda d: exact({"value": [-7]}, *_rows(d), _truths(d)),
    "Fill/without_mask": lambda d: exact({"withMask": False, "value": [2.5], "outDim": _ROWS}),
    "Where": lambda d: exact({}, _truths(d), *_rows(d, 2)),
    "SwigluQuant": lambda d: quantising({}, d.f16(7, 256, low=-4, high=4)),
    "RmsNorm": lambda d: rounded(_norm("RMS", "NORM"), *_rows(d), *_weights(d)),
    "RmsNorm/dynamic_quant": lambda d: quantising(_norm("RMS", "NORM", **_DYNAMIC), *_rows(d), *_weights(d, 2)),
    "RmsNorm/gemma": lambda d: rounded(_norm("RMS", "NORM", modelType="GEMMA_MODEL"), d.bf16(*_ROWS), d.bf16(160)),
    "RmsNorm/post": lambda d: rounded(_norm("RMS", "POSTNORM"), *_rows(d, 2), *_weights(d)),
    "RmsNorm/pre": lambda d: rounded(_norm("RMS", "PRENORM"), *_rows(d, 2), *_weights(d)),
    "RmsNorm/quant": lambda d: quantising(
        _norm("RMS", "NORM", **_INT8), *_rows(d), *_weights(d, 2), *_scale_and_offset()
    ),
    "RmsNorm/rstd": lambda d: rounded(_norm("RMS", "NORM", rstd=True), d.floats(*_ROWS), d.floats(160)),
    "RmsNormBackward": lambda d: rounded(
        {}, d.floats(*_ROWS), d.floats(*_ROWS), d.floats(7, 1, low=0.5), d.floats(160)
    ),
    "RmsNormWithStride": lambda d: _strided(d, _norm("RMS", "NORM"), 1),
    "LayerNorm": lambda d: rounded(_norm("LAYER", "NORM", **_LAST_AXIS), *_rows(d), *_weights(d, 2)),
    "LayerNorm/post": lambda d: rounded(_norm("LAYER", "POSTNORM"), *_rows(d, 2), *_weights(d, 2)),
    "LayerNorm/pre": lambda d: rounded(_norm("LAYER", "PRENORM"), *_rows(d, 2), *_weights(d, 2)),
    "LayerNorm/quant": lambda d: quantising(
        _norm("LAYER", "NORM", **_INT8), *_rows(d), *_weights(d, 2), *_scale_and_offset()
    ),
    "LayerNormWithStride": lambda d: _strided(d, _norm("LAYER", "NORM", **_LAST_AXIS), 2),
    "CohereLayerNorm": lambda d: rounded({}, d.f16(7, 4, 64), d.f16(4, 64)),
    "GatherPreRmsNorm": lambda d: rounded({}, *_rows(d), d.f16(9, 160), d.distinct(7, 9), d.f16(1, 160)),
    "NormRopeReshape": _norm_rope_reshape,
    "Softmax": lambda d: rounded({"axes": [-1]}, d.floats(*_ROWS, low=-8, high=8)),
    "Softmax/two_axes": lambda d: rounded({"axes": [1, 2]}, d.f16(3, 5, 7, high=4)),
    "FastSoftMax": lambda d: rounded(_PACKED, d.f16(_PACKED_SIZE, high=6)),
    "FastSoftMaxGrad": lambda d: rounded(_PACKED, d.f16(_PACKED_SIZE, low=0, high=0.125), d.f16(_PACKED_SIZE)),
    "FaUpdate": lambda d: rounded({"sp": 3}, d.floats(3, 16), d.floats(3, 16, 128)),
    "Gating": lambda d: exact({"topkExpertNum": 2, "cumSumNum": 8}, d.ints(64, high=8), i32(*range(64))),
    "GroupTopk": lambda d: exact({"groupNum": 8, "k": 3}, d.untied(5, 160), i32(*range(1024))),
    "FusedAddTopkDiv": lambda d: rounded(
        {"groupNum": 8, "groupTopk": 4, "n": 2, "k": 8, "scale": 2.5},
        d.untied(5, 256).astype(np.float32),
        d.floats(256, low=0),
    ),
}
