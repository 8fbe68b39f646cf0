"""The checker's switch and the kernel report, which watch Ascend C kernels as they run on the host."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from atb_py._errors import param_error
from atb_py._native import core


@cache
def _library() -> ctypes.CDLL:
    if core.on_ascend:
        raise param_error("the checker and the kernel report need the host backend, but this build runs on an NPU")
    # Looking through the extension module finds the very copy of libascendc that it has loaded.
    library = ctypes.CDLL(core.__file__)
    library.AtbPyBeginKernelReport.restype = ctypes.c_uint64
    library.AtbPyEndKernelReport.argtypes = [ctypes.c_uint64]
    library.AtbPyEndKernelReport.restype = ctypes.c_char_p
    return library


@contextmanager
def checking(on: bool = True) -> Iterator[None]:
    """Run every Ascend C kernel that starts inside a ``with`` block under the checker, on any thread or stream.

    Findings are printed to standard error, and an error also fails the call with ``ExecutionError``.

    Args:
        on: False suspends what ``ATB_CHECK=1`` or an outer block has turned on.
    """
    before = _library().AtbPySetChecking(bool(on))
    try:
        yield
    finally:
        _library().AtbPySetChecking(before)


class Work(NamedTuple):
    """Counts of work. A repeat offers 256 bytes of lanes, of which the count or the mask uses some."""

    gm_bytes_read: int
    gm_bytes_written: int
    local_bytes_read: int
    local_bytes_written: int
    vector_repeats: int
    lanes_used: int
    lanes_offered: int
    cube_macs: int


class LineWork(NamedTuple):
    """What one call on one source line did, over all cores."""

    file: str
    line: int
    call: str
    pipe: str
    calls: int
    work: Work


class CoreWork(NamedTuple):
    """What one core did. ``kind`` is ``"AIV"`` or ``"AIC"``."""

    number: int
    kind: str
    work: Work


@dataclass(frozen=True)
class KernelWork:
    """All launches of one kernel, summed.

    Attributes:
        balance: The bytes that the average core moves, over those of the busiest; 1 is even.
        memory: The highest byte in use in each local memory, such as ``"UB"``.
    """

    name: str
    launches: int
    balance: float
    memory: dict[str, int]
    total: Work
    lines: list[LineWork] = field(repr=False)
    cores: list[CoreWork] = field(repr=False)
    _table: str = field(repr=False)

    def __str__(self) -> str:
        return self._table


@dataclass
class KernelReport:
    """What ``kernel_report`` gives. ``kernels``, by name, is filled when the block ends; ``print`` shows tables."""

    kernels: dict[str, KernelWork] = field(default_factory=dict)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.kernels.values())) or "no Ascend C kernel ran"


def _work(counts: dict[str, Any]) -> Work:
    return Work._make(counts[name] for name in Work._fields)


def _kernel_work(kernel: dict[str, Any]) -> KernelWork:
    cores = [CoreWork(entry["index"], entry["kind"], _work(entry)) for entry in kernel["cores"]]
    return KernelWork(
        kernel["name"],
        kernel["launches"],
        kernel["balance"],
        {name: memory["used"] for name, memory in kernel["memory"].items()},
        Work._make(map(sum, zip(*(entry.work for entry in cores), strict=True))),
        [LineWork(at["file"], at["line"], at["call"], at["pipe"], at["calls"], _work(at)) for at in kernel["lines"]],
        cores,
        kernel["table"].rstrip(),
    )


@contextmanager
def kernel_report() -> Iterator[KernelReport]:
    """Count the work of every Ascend C kernel that runs inside a ``with`` block, by source line and by core.

    It has counts only, and no times. Built-in operators other than Addcustom are not Ascend C, and do not appear.

    Example:
        >>> x = np.ones(1000, np.int32)
        >>> with atb_py.kernel_report() as report:
        ...     z = atb_py.Operation("AddcustomOperation")(x, x)
        >>> report.kernels["AddcustomKernel"].total.gm_bytes_written
        4000
    """
    report = KernelReport()
    handle = _library().AtbPyBeginKernelReport()
    try:
        yield report
    finally:
        text = _library().AtbPyEndKernelReport(handle).decode(errors="replace")
        report.kernels.update((kernel["name"], _kernel_work(kernel)) for kernel in json.loads(text)["kernels"])
