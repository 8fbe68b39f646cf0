"""``torch.npu``: the names of ``torch.cuda`` that scripts use most, on PyTorch's interface for any accelerator."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.accelerator import (  # noqa: F401
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_peak_memory_stats,
    synchronize,
)
from torch.accelerator import get_memory_info as mem_get_info

from atb_py._backend import backend_info, device_count, get_device

_emulated = True  # Tells the rest of the package that this is not torch_npu.

Device = torch.device | str | int | None

amp = ModuleType("torch.npu.amp")
vars(amp).update(autocast=partial(torch.autocast, "npu"), GradScaler=partial(torch.GradScaler, "npu"))


def _index(device: Device) -> int:
    if device is None or isinstance(device, int):
        return get_device() if device is None else device
    place = torch.device(device)
    if place.type != "npu":
        raise ValueError(f"Expected an npu device, but got {device}")
    return _index(place.index)


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def init() -> None:
    """There is nothing to start."""


def is_bf16_supported() -> bool:
    return True


def set_compile_mode(jit_compile: bool = False) -> None:
    """Accepted and ignored: it chooses between the vendor's prebuilt kernels and its compiler."""


def current_device() -> int:
    return get_device()


def set_device(device: Device) -> None:
    torch.accelerator.set_device_index(_index(device))


def device(device: Device) -> AbstractContextManager[Any]:
    """Make a device the current one inside a ``with`` block. A negative index changes nothing."""
    index = _index(device)
    return torch.accelerator.device_index(index if index >= 0 else None)


def get_device_name(device: Device = None) -> str:
    return backend_info().soc


def get_device_properties(device: Device = None) -> SimpleNamespace:
    return SimpleNamespace(name=get_device_name(device), total_memory=mem_get_info(_index(device))[1])


class Stream(torch.Stream):
    """A queue of kernels."""

    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> Stream:
        options: dict[str, Any] = identity or {"device": torch.device("npu", _index(device))}
        return super().__new__(cls, **options)

    @property
    def npu_stream(self) -> int:
        """The ``aclrtStream``."""
        return int(self.native_handle)  # type: ignore[attr-defined]


class Event:
    """A point in a stream. Calling this makes a ``torch.Event``, whose methods refuse its subclasses."""

    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> Any:
        return torch.Event("npu", enable_timing=enable_timing)


def current_stream(device: Device = None) -> Stream:
    plain = torch.accelerator.current_stream(_index(device))
    return Stream(stream_id=plain.stream_id, device_index=plain.device_index, device_type=plain.device_type)


def default_stream(device: Device = None) -> Stream:
    plain = torch.accelerator.current_stream(_index(device))
    return Stream(stream_id=0, device_index=plain.device_index, device_type=plain.device_type)


def set_stream(stream: torch.Stream) -> None:
    torch.accelerator.set_stream(stream)


def stream(stream: torch.Stream | None) -> AbstractContextManager[Any]:
    """Make a stream the current one inside a ``with`` block."""
    return nullcontext() if stream is None else stream


# Each device has a generator of its own.

default_generators = tuple(torch.ops.atb_py_internal.default_generator(index) for index in range(device_count()))
_initialized = True  # Without it, torch.utils.checkpoint does not restore the generators.


def _generator(device: Device = None) -> torch.Generator:
    index = _index(device)
    if index not in range(len(default_generators)):
        raise RuntimeError(f"there is no device npu:{index}; use npu:0 to npu:{len(default_generators) - 1}")
    generator: torch.Generator = default_generators[index]
    return generator


def manual_seed(seed: int) -> None:
    _generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    for generator in default_generators:
        generator.manual_seed(int(seed))


def seed() -> None:
    _generator().seed()


def seed_all() -> None:
    manual_seed_all(_generator().seed())


def initial_seed() -> int:
    return _generator().initial_seed()


def get_rng_state(device: Device = None) -> torch.Tensor:
    return _generator(device).get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [generator.get_state() for generator in default_generators]


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    _generator(device).set_state(new_state)


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def _is_in_bad_fork() -> bool:
    return False
