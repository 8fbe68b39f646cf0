"""The SDK's readers of atb_ops_info.ini and op_list.yaml: the ones that built the built-in operators."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import TYPE_CHECKING

from atb_py._backend import sdk_path
from atb_py._errors import CompileError
from atb_py._native import core

__all__ = ["agreement", "as_compile_error", "entry", "op_list", "ops_info", "text"]

if TYPE_CHECKING:
    from atb_registry import agreement, entry, op_list, ops_info, text
else:
    _spec = PathFinder.find_spec(f"{__package__}.atb_registry", [str(sdk_path() / "cmake")])
    if _spec is None:
        cure = "use the host build of atb_py for this" if core.on_ascend else "install atb_py again"
        raise CompileError(f"{sdk_path()} lacks cmake/atb_registry, which reads operators' sources; {cure}")
    sys.modules[_spec.name] = module_from_spec(_spec)
    agreement, entry, op_list, ops_info, text = (
        import_module(f"{_spec.name}.{name}") for name in ("agreement", "entry", "op_list", "ops_info", "text")
    )


@contextmanager
def as_compile_error() -> Iterator[None]:
    try:
        yield
    except text.ConfigError as error:
        raise CompileError(str(error)) from None
