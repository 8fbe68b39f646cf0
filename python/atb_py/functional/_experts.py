"""The two projections of a mixture of experts."""

from __future__ import annotations

from typing import Any

from atb_py.functional._run import ArrayT, run
from atb_py.params import GroupedMatmulWithRoutingParam

__all__ = ["experts_down", "experts_up"]

_Direction = GroupedMatmulWithRoutingParam.GroupedMatmulType


def experts_up(x: ArrayT, weight: Any, counts: Any, tokens: Any, k: int, *, out: ArrayT | None = None) -> ArrayT:
    """Multiply each token by the weights of its ``k`` experts (GroupedMatmulWithRouting).

    Args:
        x: [n, hidden], float16 or bfloat16. n is 128 to 512, and hidden a multiple of 32 up to 5120.
        weight: [experts, inner, hidden]. There are 128 to 256 experts, and inner is a multiple of 32 up to 256.
        counts: int32 [experts], the running count of choices from ``sort_by_expert``. It ends at n * k.
        tokens: int32 [n * k], the token of each sorted choice.
        k: 2 to 10.
        out: Receives the result, which is [n * k, inner]: a row for each sorted choice.

    Example:
        >>> counts, tokens = np.arange(2, 258, 2, dtype=np.int32), np.arange(256, dtype=np.int32) % 128
        >>> experts_up(np.ones((128, 64), np.float16), np.ones((128, 32, 64), np.float16), counts, tokens, 2).shape
        (256, 32)
    """
    param = GroupedMatmulWithRoutingParam(topK=k, groupedMatmulType=_Direction.GROUPED_MATMUL_UP)
    return run(param, x, weight, counts, tokens, out=out)


def experts_down(x: ArrayT, weight: Any, counts: Any, tokens: Any, k: int, *, out: ArrayT | None = None) -> ArrayT:
    """Multiply each sorted choice by its expert's weight, and sum each token's results (GroupedMatmulWithRouting).

    Args:
        x: [n * k, inner], float16 or bfloat16. The limits are those of ``experts_up``.
        weight: [experts, hidden, inner].
        counts: int32 [experts], the running count of choices from ``sort_by_expert``. It ends at n * k.
        tokens: int32 [n * k], the token of each sorted choice.
        k: 2 to 10.
        out: Receives the result, which is [n, hidden].

    Example:
        >>> counts, tokens = np.arange(2, 258, 2, dtype=np.int32), np.arange(256, dtype=np.int32) % 128
        >>> y = experts_down(np.ones((256, 32), np.float16), np.ones((128, 64, 32), np.float16), counts, tokens, 2)
        >>> y.shape, float(y[0, 0])
        ((128, 64), 64.0)
    """
    param = GroupedMatmulWithRoutingParam(topK=k, groupedMatmulType=_Direction.GROUPED_MATMUL_DOWN)
    return run(param, x, weight, counts, tokens, out=out)
