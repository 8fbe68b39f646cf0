"""Addcustom, Elewise, Activation, the masks and the softmaxes."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from atb_py.onnx._operators.packing import cut
from atb_py.onnx._values import Value, concat, constant, where

HALF_MAX = 65504


def int8_floor() -> int:
    return -127 if os.environ.get("ASDOPS_QUANT_MIN_NEG_127") == "1" else -128


def saturate(x: Value, floor: int = -128) -> Value:
    """Round to the nearest int8, with 0 for NaN."""
    return where(x.is_nan(), 0, x).map("Round").at_least(floor).at_most(127)


def quantise(x: Value, scale: Value, offset: Value | None, floor: int = -128) -> Value:
    return saturate(x / scale if offset is None else x / scale + offset, floor)


def quantise_rows(x: Value) -> tuple[Value, Value]:
    """Return int8 values and each row's scale."""
    largest = with_nans(x.map("Abs"), "Max", x.ndim - 1)
    return saturate(x * (127 / largest)[..., None]), (largest / 127).reshape(*(x.shape[:-1] or [1]))


def with_nans(x: Value, reduction: str, *axes: int) -> Value:
    """ONNX leaves open what a maximum or minimum makes of NaN."""
    return where(x.is_nan().sum(*axes) > 0, np.nan, x.reduce(reduction, *axes))


def _true(x: Value) -> Value:
    return x.to("bool")


def _quant(p: Any, x: Value) -> Value:
    scale, offset = (constant(n, "float32").to("float16") for n in (p.quantParam.inputScale, p.quantParam.inputOffset))
    return saturate(((x * scale).to("float16") + offset).to("float16"), int8_floor())


def _dequantise(p: Any, x: Value, scale: Value, offset: Value | None) -> Value:
    return (scale * (x if offset is None else x - offset)).at_least(-HALF_MAX).at_most(HALF_MAX)


_ELEWISE: dict[str, Callable[..., Any]] = {
    "CAST": lambda p, x: x,
    "MULS": lambda p, x: x * p.mulsParam.varAttr,
    "COS": lambda p, x: x.map("Cos"),
    "SIN": lambda p, x: x.map("Sin"),
    "TANH": lambda p, x: x.map("Tanh"),
    "NEG": lambda p, x: -x,
    "ADD": lambda p, x, y: x + y,
    "SUB": lambda p, x, y: x - y,
    "MUL": lambda p, x, y: x * y,
    "REALDIV": lambda p, x, y: x / y,
    "LESS": lambda p, x, y: x < y,
    "GREATER": lambda p, x, y: x > y,
    "EQUAL": lambda p, x, y: x.equals(y),
    "LOGICAL_NOT": lambda p, x: ~_true(x),
    "LOGICAL_AND": lambda p, x, y: _true(x) & _true(y),
    "LOGICAL_OR": lambda p, x, y: _true(x) | _true(y),
    "QUANT": _quant,
    "QUANT_PER_CHANNEL": lambda p, x, scale, offset: quantise(x, scale, offset, int8_floor()).reshape(*x.shape),
    "DEQUANT_PER_CHANNEL": lambda p, x, scale, offset: _dequantise(p, x, scale, offset).reshape(*x.shape),
    "DYNAMIC_QUANT": lambda p, x: quantise_rows(x),
}


def _swish(x: Value, scale: float = 1) -> Value:
    return x * (x if scale == 1 else x * scale).map("Sigmoid")


def swiglu(x: Value) -> Value:
    gate, linear = x.halves()
    return _swish(gate) * linear


def _swiglu_backward(p: Any, dy: Value, x: Value) -> Value:
    gate, linear = x.halves()
    opening = gate.map("Sigmoid")
    return concat([dy * linear * opening * (1 + gate * (1 - opening)), dy * gate * opening])


def _gelu(p: Any, x: Value) -> Value:
    if p.geluMode == "NONE_MODE":
        return x * 0.5 * (1 + (x * math.sqrt(0.5)).map("Erf"))
    return x * 0.5 * (1 + ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).map("Tanh"))


_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "RELU": lambda p, x: x.map("Relu"),
    "GELU": _gelu,
    "FAST_GELU": lambda p, x: _swish(x, 1.702),
    "FASTER_GELU_FORWARD": lambda p, x: _swish(x, 1.702),
    "SWISH": lambda p, x: _swish(x, p.scale),
    "LOG": lambda p, x: x.map("Log"),
    "SIGMOID": lambda p, x: x.map("Sigmoid"),
    "SWIGLU_FORWARD": lambda p, x: swiglu(x),
    "SWIGLU_BACKWARD": _swiglu_backward,
}


def _fill(p: Any, x: Value | None = None, mask: Value | None = None) -> Value:
    value = float(np.float32(p.value[0]))
    if x is None or mask is None:
        return constant(value, "float32").expand(*p.outDim)
    if x.dtype == "int32":
        value = int(np.clip(np.nan_to_num(value), -(2**31), 2**31 - 1))
    return where(_true(mask), value, x)


def _softmax(p: Any, x: Value) -> Value:
    first = p.axes[0] % x.ndim
    return x.merge(first, p.axes[-1]).map("Softmax", axis=first).reshape(*x.shape)


def _score_rows(p: Any, scores: Value) -> list[Value]:
    parts = cut(scores, [p.headNum * length**2 for length in p.qSeqLen])
    return [part.reshape(-1, length) for part, length in zip(parts, p.qSeqLen, strict=True)]


def _fast_softmax_grad(p: Any, y: Value, dy: Value) -> Value:
    pairs = zip(_score_rows(p, y), _score_rows(p, dy), strict=True)
    return concat([(rows * (slope - (rows * slope).sum(keep=True))).reshape(-1) for rows, slope in pairs])


def _reduce(p: Any, x: Value) -> Value:
    reduction = p.reduceType.removeprefix("REDUCE_").title()
    return (
        x.reduce(reduction, *p.axis) if reduction == "Sum" or x.dtype == "int32" else with_nans(x, reduction, *p.axis)
    )


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Addcustom": lambda p, x, y: x + y,
    "Elewise": lambda p, **inputs: _ELEWISE[p.elewiseType.removeprefix("ELEWISE_")](p, **inputs),
    "Activation": lambda p, **inputs: _ACTIVATIONS[p.activationType.removeprefix("ACTIVATION_")](p, **inputs),
    "SwigluQuant": lambda p, x: quantise_rows(swiglu(x)),
    "Where": lambda p, cond, x, y: where(_true(cond), x, y),
    "Fill": _fill,
    "Softmax": _softmax,
    "FastSoftMax": lambda p, x: concat([rows.map("Softmax").reshape(-1) for rows in _score_rows(p, x)]),
    "FastSoftMaxGrad": _fast_softmax_grad,
    "FaUpdate": lambda p, lse, partial: (lse.map("Softmax", axis=0)[..., None] * partial).sum(0),
    "Reduce": _reduce,
    "Cumsum": lambda p, x: x.cumsum(p.axes[0]),
}
