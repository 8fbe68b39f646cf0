"""Adds calls to the programs that make_fx and torch.export record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import ProxyTorchDispatchMode
from torch.utils._python_dispatch import _pop_mode_temporarily


def wrap_recording(overload: Any, record: Callable[..., Any], library: Any) -> None:
    """In place of a call of the overload, record all that ``record(call, args, kwargs)`` does."""

    def below_autograd(mode: Any, _: Any, types: Any, args: Any, kwargs: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            with _pop_mode_temporarily():
                return mode.__torch_dispatch__(overload, types, args, kwargs)

        with mode:
            return record(call, args, kwargs)

    def find_kernel(key: Any) -> Any:
        """torch.export records above autograd, where PyTorch has no hook but the overload's choice of a kernel."""
        kernel = type(overload)._get_dispatch(overload, key)
        if key != torch._C.DispatchKey.PreDispatch or not callable(kernel):
            return kernel
        return lambda *args, **kwargs: record(kernel, args, kwargs)

    torch.library.register_torch_dispatch(overload, ProxyTorchDispatchMode, below_autograd, lib=library)
    overload._get_dispatch = find_kernel


@torch.library.register_torch_dispatch("aten::_assert_tensor_metadata", FakeTensorMode)  # type: ignore[untyped-decorator]
def _check_fake_shape(mode: Any, overload: Any, types: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """PyTorch 2.13 compares a fake tensor's shape, a tuple, with the list that it is given, and so always fails."""
    return mode.__torch_dispatch__(overload, types, [tuple(x) if isinstance(x, list) else x for x in args], kwargs)
