"""float32 AllReduce beside mpi4py, on the same MPI library, and gloo. It starts its own ranks with mpiexec."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import numpy as np

import atb_py

TRANSPORTS = ("MPI", "shared memory")
SIZES = {"4 KB": 4 << 10, "16 MB": 16 << 20}


def on_ranks(count: int, *arguments: str) -> Any:
    """Run this file as ``count`` ranks, and return what rank 0 reports."""
    search = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    command = ["mpiexec", "-n", str(count), sys.executable, __file__, "--rank", str(int(harness.quick)), *arguments]
    environment = os.environ | {"PATH": search, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def versus(name: str, ours: float, peer: float, peer_name: str, goal: str, met: bool) -> harness.Figure:
    theirs = f"{harness.format_seconds(peer)} ({peer_name})"
    return harness.Figure(harness.format_seconds(ours), goal, met, name, theirs, peer / ours)


@harness.benchmark("AllReduce, 2 ranks")
def two_ranks() -> list[harness.Figure]:
    with tempfile.TemporaryDirectory() as folder:
        report = on_ranks(2, "time", folder)
    figures = []
    for size, seconds in report.items():
        mpi4py, gloo = seconds["mpi4py"], seconds["gloo"]
        for transport in TRANSPORTS:
            name, ours = f"AllReduce {size}, {transport}", seconds[transport]
            figures += [
                versus(name, ours, mpi4py, "mpi4py", "at most 1.3x + 5 µs", ours <= 1.3 * mpi4py + 5e-6),
                versus(name, ours, gloo, "gloo", "3x faster", 3 * ours <= gloo),
            ]
    return figures


@harness.benchmark("AllReduce, more ranks than cores")
def crowded() -> list[harness.Figure]:
    count = min(4 * len(os.sched_getaffinity(0)), atb_py.device_count())
    return [
        versus(f"AllReduce {size}, {count} ranks, {way}", ours, peer, "mpi4py", "no slower", ours <= peer)
        for size, seconds in on_ranks(count, "time").items()
        for way in TRANSPORTS
        for ours, peer in [(seconds[way], seconds["mpi4py"])]
    ]


@harness.benchmark("AllReduce, extra memory")
def memory() -> list[harness.Figure]:
    return [
        harness.Figure(f"{extra / 1e6:.1f} MB", "one message", extra <= SIZES["16 MB"], f"Extra for 16 MB, {way}")
        for way, extra in on_ranks(2, "memory").items()
    ]


def our_operations() -> dict[str, atb_py.Operation]:
    group = {"rank": atb_py.distributed.rank(), "rankSize": atb_py.distributed.world_size()}
    operations = {way: atb_py.Operation("AllReduceOperation", group | {"commDomain": way}) for way in TRANSPORTS}
    operations["MPI"](np.ones(1, np.float32))
    # A group that forms with no launcher in sight goes through shared memory.
    for name in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"):
        os.environ.pop(name, None)
    operations["shared memory"](np.ones(1, np.float32))
    return operations


def time_in_turns(world: Any, calls: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """As harness.interleave, but every rank makes the same number of calls, and the slowest counts."""

    def turn(call: Callable[[], object], count: int) -> float:
        call()
        call()
        start = time.perf_counter()
        for _ in range(count):
            call()
        seconds = (time.perf_counter() - start) / count
        # mpi4py spins as it waits, which would take the CPU from those who are still being timed.
        everyone_done = world.Ibarrier()
        while not everyone_done.Test():
            time.sleep(1e-3)
        return max(world.allgather(seconds))

    counts = {name: max(3, int(0.02 / turn(call, 2))) for name, call in calls.items()}
    samples = [{name: turn(call, counts[name]) for name, call in calls.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in calls}


def measure_times(world: Any, rounds: int, gloo_folder: str | None = None) -> dict[str, dict[str, float]]:
    operations = our_operations()
    if gloo_folder:
        import torch
        import torch.distributed as dist

        dist.init_process_group("gloo", f"file://{gloo_folder}/store", rank=world.rank, world_size=world.size)

    def time_size(size: int) -> dict[str, float]:
        x, y = np.ones((2, size // 4), np.float32)
        calls: dict[str, Callable[[], object]] = {way: lambda op=op: op(x, out=y) for way, op in operations.items()}
        calls["mpi4py"] = lambda: world.Allreduce(x, y)
        if gloo_folder:
            zeros = torch.from_numpy(x * 0)  # gloo works in place.
            calls["gloo"] = lambda: dist.all_reduce(zeros)
        return time_in_turns(world, calls, rounds)

    return {name: time_size(size) for name, size in SIZES.items()}


def measure_memory() -> dict[str, int]:
    x, y = np.ones((2, SIZES["16 MB"] // 4), np.float32)
    extra = {}
    for way, operation in our_operations().items():
        before = harness.peak_memory()
        operation(x, out=y)
        extra[way] = harness.peak_memory() - before
    return extra


def run_rank(quick: str, task: str, *arguments: str) -> None:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    report = measure_memory() if task == "memory" else measure_times(world, 3 if int(quick) else 11, *arguments)
    if world.rank == 0:
        print(json.dumps(report))


if __name__ == "__main__":
    run_rank(*sys.argv[2:]) if sys.argv[1:2] == ["--rank"] else harness.main()
