"""Refuses a direct call that PyTorch would need to know of. Nothing here imports PyTorch before the program has."""

from __future__ import annotations

import sys
from typing import Any

from atb_py._errors import memory_layout_error

_USE_AN_OPERATOR = "call it through torch.ops.atb_py or atb_py.torch.register"


def require_own_memory(tensor: Any, label: str) -> None:
    """Refuse a tensor whose values are not simply the bytes at its address."""
    torch = sys.modules["torch"]
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor) or torch._is_functional_tensor(tensor):
        raise memory_layout_error(
            f"{label} belongs to a torch.func transform, which cannot follow a direct call; {_USE_AN_OPERATOR}"
        )
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise memory_layout_error(
            f"{label} is a {type(tensor).__name__}, whose __torch_dispatch__ a direct call would bypass; "
            f"pass a plain tensor, or {_USE_AN_OPERATOR}"
        )


def _recorder() -> str | None:
    """Name what is turning this thread's calls into a program. Modes that only watch them, or count, lose nothing."""
    torch = sys.modules["torch"]
    if torch._C._is_tracing():
        return "torch.jit.trace"
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if proxies is not None and proxies.get_proxy_mode() is not None:
        return "make_fx or torch.export"
    if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None:
        return "FakeTensorMode"
    return None


def require_untracked(tensor: Any, label: str) -> None:
    """Refuse a tensor whose use autograd, a transform or a tracer would have recorded."""
    torch = sys.modules["torch"]
    require_own_memory(tensor, label)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise memory_layout_error(
            f"{label} requires grad, but autograd cannot follow a direct call; for the gradient, {_USE_AN_OPERATOR}, "
            "and otherwise use torch.no_grad() or .detach()"
        )
    if recorder := _recorder():
        raise memory_layout_error(
            f"{label} is used under {recorder}, which cannot see a direct call; {_USE_AN_OPERATOR}"
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise memory_layout_error(
            f"{label} has a forward-mode tangent, which a direct call would drop; use .detach(), or {_USE_AN_OPERATOR}"
        )
