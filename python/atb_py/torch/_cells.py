"""The fused cells of LSTM and GRU, which PyTorch expects of every accelerator and has no CPU kernels for."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

_library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm(
    x: Tensor, h: Tensor, cell: Tensor, x_bias: Tensor | None = None, h_bias: Tensor | None = None
) -> tuple[Tensor, ...]:
    admit, forget, candidate, emit = (_biased(x, x_bias) + _biased(h, h_bias)).chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, cell.new_empty(0)


def _gru(
    x: Tensor, h: Tensor, state: Tensor, x_bias: Tensor | None = None, h_bias: Tensor | None = None
) -> tuple[Tensor, ...]:
    (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = _biased(x, x_bias).chunk(3, 1), _biased(h, h_bias).chunk(3, 1)
    candidate = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
    return candidate + (x_keep + h_keep).sigmoid() * (state - candidate), state.new_empty(0)


def register() -> None:
    for key in ("AutogradPrivateUse1", "PrivateUse1"):  # Under the first, autograd follows the steps above.
        _library.impl("_thnn_fused_lstm_cell", _lstm, key)
        _library.impl("_thnn_fused_gru_cell", _gru, key)
