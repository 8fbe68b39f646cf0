"""Choosing the next tokens from their logits."""

from __future__ import annotations

import math
import operator

import numpy as np

from atb_py import Operation, Tensor


class Sampler:
    """Sort finds the candidates on the device, and the draw among them is made here.

    TopkToppSampling would not give the usual distribution: it sums in half precision, does not renormalise after top-k,
    and drops the token that crosses top-p.
    """

    def __init__(
        self, vocabulary: int, temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None
    ) -> None:
        if temperature is not None and not 0 <= temperature < math.inf:
            raise ValueError(f"temperature is {temperature}; use 0 for greedy choice, or a positive number")
        if top_k is not None and operator.index(top_k) < 1:
            raise ValueError(f"top_k is {top_k}; use 1 or more")
        if top_p is not None and not 0 < top_p <= 1:
            raise ValueError(f"top_p is {top_p}; use more than 0 and at most 1")
        if seed is not None and operator.index(seed) < 0:
            raise ValueError(f"seed is {seed}; use 0 or more")
        is_greedy = temperature == 0 or (temperature, top_k, top_p) == (None, None, None)
        self._candidates = 1 if is_greedy else min(top_k or vocabulary, vocabulary)
        self._temperature, self._top_p = temperature or 1.0, top_p or 1.0
        self._sort = Operation("SortOperation", {"num": [int(self._candidates)]})
        self._random = None if is_greedy else np.random.default_rng(seed)

    def __call__(self, logits: Tensor) -> list[int]:
        shape = logits.shape[0], self._candidates
        values, indices = self._sort(logits, out=(np.empty(shape, np.float32), np.empty(shape, np.int32)))
        if not all(map(math.isfinite, values[:, 0].tolist())):
            raise RuntimeError(
                "the logits are not finite: the weights are damaged, or float16 overflowed (use bfloat16)"
            )
        if self._random is None:
            return list(indices[:, 0].tolist())
        with np.errstate(over="ignore"):  # A tiny temperature gives -inf, which is right.
            totals = np.exp((values - values[:, :1]).astype(np.float64) / self._temperature).cumsum(axis=1)
        chosen = []
        for total, ids in zip(totals, indices, strict=True):
            last = np.searchsorted(total, self._top_p * total[-1])
            chosen.append(int(ids[np.searchsorted(total[:last], self._random.random() * total[last], side="right")]))
        return chosen
