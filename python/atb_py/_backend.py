"""The library underneath, and its devices."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from atb_py._errors import param_error
from atb_py._native import core

if TYPE_CHECKING:
    from pathlib import Path


class BackendInfo(NamedTuple):
    """What ``backend_info`` returns.

    Attributes:
        name: ``"host"`` or ``"ascend"``.
        instruction_set: The vector instructions that host kernels use.
        threads: How many threads they use.
        borrows_host_memory: Whether kernels work on arrays where they are, with no copy on the device.
        soc: The chip that the devices report.
        atb_version: The release of ATB whose interface this is.
    """

    name: str
    instruction_set: str
    threads: int
    borrows_host_memory: bool
    soc: str
    atb_version: str


def backend_info() -> BackendInfo:
    core.get_device()  # Reports a mistake in the environment's settings.
    return BackendInfo(*core.describe_backend())


def backend() -> str:
    """Return ``"host"`` or ``"ascend"``."""
    return backend_info().name


def sdk_path() -> Path:
    """Return the folder of the C++ SDK inside the package, with ``include``, ``lib`` and ``lib64``."""
    from pathlib import Path

    return Path(core.__file__).resolve().parent / "sdk"


def device_count() -> int:
    return core.device_count()


def get_device() -> int:
    """Return the calling thread's device, which is 0 until ``set_device``."""
    return core.get_device()


def set_device(device: int) -> None:
    """Choose the device on which the calling thread runs operations and makes tensors, streams and contexts."""
    if device not in range(device_count()):
        raise param_error(f"set_device: there is no device {device!r}; use 0 to {device_count() - 1}")
    core.set_device(int(device))
