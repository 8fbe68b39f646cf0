"""Inputs as PyTorch tensors, and one operator timed against a peer that shares them."""

import functools
from collections.abc import Callable
from typing import Any

import harness

import atb_py


@functools.cache
def pytorch() -> Any:
    return harness.import_torch()


def halves(*shape: int) -> Any:
    return pytorch().empty(shape, dtype=pytorch().float16).uniform_(-1, 1)


def int32(values: Any) -> Any:
    return pytorch().as_tensor(values).int()


def compare(
    name: str, param: dict[str, Any], inputs: list[Any], peer: Callable[[Any], object], label: str | None = None
) -> harness.Comparison:
    """``peer`` is given our results, to write over."""
    operation = atb_py.Operation(f"{name}Operation", param)
    out = operation(*inputs)
    return harness.Comparison(lambda: operation(*inputs, out=out), lambda: peer(out), name=label)
