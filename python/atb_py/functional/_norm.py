"""Normalisations. Each works in float32 and rounds once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from atb_py.functional._run import ArrayT, by_arguments, run
from atb_py.params import LayerNormParam, RmsNormBackwardParam, RmsNormParam

__all__ = ["add_layer_norm", "add_rms_norm", "layer_norm", "rms_norm", "rms_norm_backward"]


@by_arguments
def _rms_norm(eps: float, gemma: bool) -> RmsNormParam:
    model = RmsNormParam.ModelType.GEMMA_MODEL if gemma else RmsNormParam.ModelType.LLAMA_MODEL
    settings = RmsNormParam.NormParam(epsilon=eps, modelType=model)
    return RmsNormParam(layerType=RmsNormParam.RmsNormType.RMS_NORM_NORM, normParam=settings)


@by_arguments
def _add_rms_norm(eps: float, has_bias: bool) -> RmsNormParam:
    settings = RmsNormParam.PreNormParam(epsilon=eps, hasBias=has_bias)
    return RmsNormParam(layerType=RmsNormParam.RmsNormType.RMS_NORM_PRENORM, preNormParam=settings)


@by_arguments
def _layer_norm(eps: float, axis: int) -> LayerNormParam:
    settings = LayerNormParam.NormParam(epsilon=eps, beginNormAxis=axis, beginParamsAxis=axis)
    return LayerNormParam(layerType=LayerNormParam.LayerNormType.LAYER_NORM_NORM, normParam=settings)


@by_arguments
def _add_layer_norm(eps: float, residual_scale: float) -> LayerNormParam:
    settings = LayerNormParam.PreNormParam(epsilon=eps, zoomScaleValue=residual_scale)
    return LayerNormParam(layerType=LayerNormParam.LayerNormType.LAYER_NORM_PRENORM, preNormParam=settings)


def rms_norm(x: ArrayT, gamma: Any, eps: float = 1e-5, *, gemma: bool = False, out: ArrayT | None = None) -> ArrayT:
    """Compute ``x / sqrt(mean(x ** 2) + eps) * gamma`` over the last axis.

    Args:
        x: [..., h], float16 or bfloat16, with h a multiple of 16.
        gamma: [h], of ``x``'s dtype.
        eps: Not 0.
        gemma: Scale by ``1 + gamma``, as the Gemma models do.
        out: Receives the result; may be ``x``.

    Example:
        >>> rms_norm(np.full(16, 4, np.float16), np.arange(16, dtype=np.float16))[:3].tolist()
        [0.0, 1.0, 2.0]
    """
    return _rms_norm(float(eps), bool(gemma))(x, gamma, out=out)


def add_rms_norm(
    x: ArrayT, residual: Any, gamma: Any, eps: float = 1e-5, *, bias: Any = None, out: Sequence[ArrayT] | None = None
) -> tuple[ArrayT, ArrayT]:
    """With ``total = x + bias + residual``, return ``rms_norm(total, gamma, eps)`` and ``total``.

    Args:
        x: [..., h], float16 or bfloat16, with h a multiple of 16.
        residual: Like ``x``.
        gamma: [h], of ``x``'s dtype.
        eps: Not 0.
        bias: [h], of ``x``'s dtype.
        out: Two arrays that receive the results; they may be ``x`` and ``residual``.

    Example:
        >>> ones = np.ones(16, np.float16)
        >>> y, total = add_rms_norm(ones, 2 * ones, ones)
        >>> y[0].item(), total[0].item()
        (1.0, 3.0)
    """
    inputs = (x, residual, gamma) if bias is None else (x, bias, residual, gamma)
    return _add_rms_norm(float(eps), bias is not None)(*inputs, out=out)


def rms_norm_backward(
    dy: ArrayT, x: Any, rstd: Any, gamma: Any, *, out: Sequence[ArrayT] | None = None
) -> tuple[ArrayT, ArrayT]:
    """Return the gradients of ``rms_norm``'s ``x`` and, in float32, of its ``gamma``.

    Args:
        dy: The gradient of the result; float16, bfloat16 or float32.
        x: Like ``dy``.
        rstd: float32 ``1 / sqrt(mean(x ** 2) + eps)``, with ones for the normalised axes.
        gamma: Of ``x``'s dtype. Its shape is that of the normalised axes, which are the last.
        out: Two arrays that receive the results.

    Example:
        >>> dy, x = np.array([[1, 0]], np.float32), np.array([[2, 2]], np.float32)
        >>> dx, dgamma = rms_norm_backward(dy, x, np.array([[0.5]], np.float32), np.ones(2, np.float32))
        >>> dx.tolist(), dgamma.tolist()
        ([[0.25, -0.25]], [1.0, 0.0])
    """
    return run(RmsNormBackwardParam(), dy, x, rstd, gamma, out=out)


def layer_norm(
    x: ArrayT, gamma: Any, beta: Any, eps: float = 1e-5, *, axis: int = -1, out: ArrayT | None = None
) -> ArrayT:
    """Compute ``(x - mean(x)) / sqrt(var(x) + eps) * gamma + beta`` over the axes from ``axis`` on.

    Args:
        x: float16, bfloat16 or float32.
        gamma: Of shape ``x.shape[axis:]`` and ``x``'s dtype.
        beta: Like ``gamma``.
        eps: Not 0.
        axis: Negative values count from the end.
        out: Receives the result; may be ``x``.

    Example:
        >>> layer_norm(np.array([1, 5], np.float16), np.ones(2, np.float16), np.full(2, 10, np.float16)).tolist()
        [9.0, 11.0]
    """
    return _layer_norm(float(eps), axis)(x, gamma, beta, out=out)


def add_layer_norm(
    x: ArrayT,
    residual: Any,
    gamma: Any,
    beta: Any,
    eps: float = 1e-5,
    *,
    residual_scale: float = 1.0,
    out: Sequence[ArrayT] | None = None,
) -> tuple[ArrayT, ArrayT]:
    """With ``total = x + residual_scale * residual``, return ``layer_norm(total, gamma, beta, eps)`` and ``total``.

    Args:
        x: [..., h], float16 or bfloat16, with h a multiple of 16.
        residual: Like ``x``.
        gamma: [h], of ``x``'s dtype.
        beta: Like ``gamma``.
        eps: Not 0.
        residual_scale: The factor on ``residual``.
        out: Two arrays that receive the results; they may be ``x`` and ``residual``.

    Example:
        >>> x, ones = np.tile(np.array([1, 5], np.float16), 8), np.ones(16, np.float16)
        >>> y, total = add_layer_norm(x, ones, ones, 0 * ones)
        >>> y[:2].tolist(), total[:2].tolist()
        ([-1.0, 1.0], [2.0, 6.0])
    """
    return _add_layer_norm(float(eps), float(residual_scale))(x, residual, gamma, beta, out=out)
