"""What ``Operation.setup`` and ``Operation.execute`` take."""

from __future__ import annotations

import operator
from _thread import _local  # threading.local, without the millisecond that importing threading takes.
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, TypeVar

from atb_py import _arrays
from atb_py._dtypes import DTYPE_CODES, FORMAT_CODES
from atb_py._errors import AtbError, dtype_error, error_for, param_error
from atb_py._native import core
from atb_py._roles import TensorRole
from atb_py._streams import Stream, require_stream

_EnumT = TypeVar("_EnumT", bound=IntEnum)


class ExecuteType(IntEnum):
    """What ``execute`` does: all of its work, only binding the addresses, or only queueing what was bound."""

    EXECUTE_NORMAL = 0
    EXECUTE_PRELAUNCH = 1
    EXECUTE_LAUNCH = 2


class LaunchMode(IntEnum):
    """In graph mode an operation's first ``execute`` fixes its shapes and its workspace."""

    KERNEL_LAUNCH_MODE = 0
    GRAPH_LAUNCH_MODE = 1


class _ThreadState(_local):
    execute_type = ExecuteType.EXECUTE_NORMAL


_THREAD = _ThreadState()


def _member(kind: type[_EnumT], value: int | str) -> _EnumT:
    try:
        return kind[value] if isinstance(value, str) else kind(value)
    except (KeyError, ValueError):
        raise param_error(f"Context: {value!r} is no {kind.__name__}; use {', '.join(kind.__members__)}") from None


class Context:
    """The streams and modes with which operations execute, on the calling thread's device."""

    def __init__(self, stream: Stream | None = None) -> None:
        self.device = core.get_device()
        self._context = core.Context()
        self._streams: tuple[Stream, ...] = ()
        self._launch_mode = LaunchMode.KERNEL_LAUNCH_MODE
        if stream is not None:
            self.set_execute_stream(stream)

    def set_execute_stream(self, stream: Stream) -> None:
        """Set stream 0."""
        self.set_execute_streams([stream, *self._streams[1:]])

    def get_execute_stream(self) -> Stream | None:
        return self._streams[0] if self._streams else None

    def set_execute_streams(self, streams: Iterable[Stream]) -> None:
        """Replace all the streams. Stream ids are positions in this list."""
        checked = tuple(require_stream(stream, "Context") for stream in streams)
        for stream in checked:
            if stream.device != self.device:
                raise param_error(f"Context: is on device {self.device}, but the stream is on device {stream.device}")
        self._context.set_streams([stream.handle for stream in checked])
        self._streams = checked

    def get_execute_streams(self) -> list[Stream]:
        return list(self._streams)

    def set_launch_mode(self, mode: LaunchMode | str) -> None:
        member = _member(LaunchMode, mode)
        self._context.set_launch_mode(member)
        self._launch_mode = member

    def get_launch_mode(self) -> LaunchMode:
        return self._launch_mode

    def set_execute_type(self, execute_type: ExecuteType | str) -> None:
        """As in ATB, this applies to the calling thread, in every context. ``op(x, y)`` is not affected."""
        _THREAD.execute_type = _member(ExecuteType, execute_type)

    def get_execute_type(self) -> ExecuteType:
        return _THREAD.execute_type

    def synchronize(self) -> None:
        """Synchronise each of the streams, and raise their faults as one error."""
        errors = []
        for stream in self._streams:
            try:
                stream.synchronize()
            except AtbError as error:
                errors.append(error)
        if errors:
            raise error_for(errors[0].status, "\n".join(dict.fromkeys(error.message for error in errors)))


def _pack_side(tensors: Sequence[Any], side: str) -> tuple[Any, ...]:
    if not isinstance(tensors, (list, tuple)):
        raise dtype_error(f"VariantPack: the {side}s are of type {type(tensors).__name__}; use a list of arrays")
    for index, tensor in enumerate(tensors):
        # Whether None or a list will do, and whether an input is written, is known once there is an operation.
        if tensor is not None and not isinstance(tensor, (list, tuple, range)):
            _arrays.adapt(tensor, f"VariantPack: {side} {index}", TensorRole(""), False, side == "output", True)
    return tuple(tensors)


class VariantPack:
    """The tensors of a queued call. Each array must be contiguous, aligned and in the machine's byte order."""

    def __init__(self, inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()) -> None:
        self.inputs = _pack_side(inputs, "input")
        self.outputs = _pack_side(outputs, "output")

    def __repr__(self) -> str:
        return f"<VariantPack of {len(self.inputs)} inputs and {len(self.outputs)} outputs>"


class Workspace:
    """Scratch memory on the calling thread's device. Work on different streams needs one each."""

    def __init__(self, size: int) -> None:
        if not hasattr(size, "__index__") or not 0 <= operator.index(size) < 1 << 63:
            raise param_error(f"Workspace: the size is {size!r}; use the number of bytes that setup returned")
        self._size = operator.index(size)
        self._buffer = core.Buffer(((self._size,), DTYPE_CODES["uint8"], FORMAT_CODES["nd"])) if size else None

    @property
    def size(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"Workspace({self._size})"
