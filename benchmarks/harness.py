"""Time our work and a peer's, interleaved in one run, and print each ratio beside its goal.

A benchmark is a function that prepares its data and returns a ``Comparison``, a ``Figure`` or a list of them::

    import harness

    @harness.benchmark("Add, 16M elements", goal=0.7)
    def large_add() -> harness.Comparison:
        torch = harness.import_torch()
        ...
        return harness.Comparison(lambda: add(x, y, out=z), lambda: torch.add(a, b, out=c), "torch.add")

    if __name__ == "__main__":
        harness.main()

Run it as ``python benchmarks/bench_X.py [--quick] [--threads N] [WORD...]``; words select benchmarks by name.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import limits

_MARKER = "ATB_PY_BENCHMARK_THREADS"
_SETTLE_SECONDS = 0.03  # Long enough for either side's spinning threads to go to sleep.

quick = False
"""Whether --quick was given, for a benchmark that can also shrink its own work."""


@dataclass
class Comparison:
    """Two calls that do the same work.

    Attributes:
        work: How many 10^9 bytes or operations a call does, to show our rate and its share of the machine's limit.
        limit: What bounds that work, as ``limits.probe`` names it.
        name: With ``goal``, replaces the decorator's, for a benchmark that returns several.
    """

    ours: Callable[[], object]
    peer: Callable[[], object]
    peer_name: str = "PyTorch"
    work: float | None = None
    limit: str = "memory"
    name: str | None = None
    goal: float | None = None


@dataclass
class Figure:
    """A measurement that the benchmark made itself, such as memory, with its goal in words."""

    ours: str
    goal: str = ""
    met: bool | None = None
    name: str | None = None
    peer: str = ""
    speed_up: float | None = None
    share: str = ""


Result = Comparison | Figure
Benchmark = Callable[[], Result | Sequence[Result]]
_BENCHMARKS: list[tuple[str, float | None, Benchmark]] = []


def benchmark(name: str, goal: float | None = None) -> Callable[[Benchmark], Benchmark]:
    """Register a benchmark. ``goal`` is the speed-up over the peer that it should reach."""

    def register(function: Benchmark) -> Benchmark:
        _BENCHMARKS.append((name, goal, function))
        return function

    return register


def import_torch() -> Any:
    """Import PyTorch, with as many threads as we have and without autograd."""
    import torch

    torch.set_num_threads(int(os.environ.get(_MARKER, "2")))
    torch.set_grad_enabled(False)
    return torch


def interleave(*calls: Callable[[], object]) -> list[float]:
    """Return each call's median time in seconds. They take turns, so a change in the machine's load hits all alike."""
    rounds, turn_seconds = (3, 0.01) if quick else (11, 0.04)
    timers = [timeit.Timer(call) for call in calls]
    counts = []
    for timer in timers:
        timer.timeit(1)  # Plans, allocates and faults pages in.
        count = 1
        while (seconds := timer.timeit(count)) < turn_seconds / 4:
            count *= 4
        counts.append(max(1, round(count * turn_seconds / seconds)))
    samples: list[list[float]] = [[] for _ in calls]
    deadline = time.monotonic() + 100 * turn_seconds * len(calls)
    for done in range(rounds):
        if done >= 3 and time.monotonic() > deadline:
            break
        for timer, count, times in zip(timers, counts, samples, strict=True):
            time.sleep(_SETTLE_SECONDS)
            if count > 1:
                timer.timeit(max(1, count // 8))  # Wakes its threads.
            times.append(timer.timeit(count) / count)
    return [statistics.median(times) for times in samples]


def peak_memory() -> int:
    """The most bytes that this process has had resident."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def format_seconds(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def format_share(rate: float, best: float, limit: str) -> str:
    """Both rates are in 10^9 bytes or operations a second."""
    return f"{rate / best:.0%} of {best:.0f} {'GB' if limit == 'memory' else 'Gop'}/s"


def _row(name: str, goal: float | None, result: Result) -> list[str]:
    verdicts = {True: "met", False: "MISSED", None: ""}
    name = result.name or name
    if isinstance(result, Figure):
        speed_up = "" if result.speed_up is None else f"{result.speed_up:.2f}x"
        return [name, result.ours, result.share, result.peer, speed_up, result.goal, verdicts[result.met]]
    share = ""
    if result.work is not None and (probe := limits.probe(result.limit)) is not None:
        ours, peer, best = interleave(result.ours, result.peer, probe)
        share = format_share(result.work / ours, probe() / 1e9 / best, result.limit)
    else:
        ours, peer = interleave(result.ours, result.peer)
    goal = result.goal or goal
    return [
        name,
        format_seconds(ours),
        share,
        f"{format_seconds(peer)} ({result.peer_name})",
        f"{peer / ours:.2f}x",
        "" if goal is None else f"{goal:g}x",
        verdicts[None if goal is None else peer / ours >= goal],
    ]


def _restart_in_fair_environment(threads: int) -> None:
    """These settings are read when a library loads, so they take a new process."""
    if os.environ.get(_MARKER) == str(threads):
        return
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    # Otherwise every large result is mapped afresh, and page faults slow PyTorch five times over.
    environment |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
    # Otherwise NumPy's idle threads spin for 100 ms, far into our turn. This is 2^24 cycles.
    environment["OPENBLAS_THREAD_TIMEOUT"] = "24"
    # An installed package has its bytecode, so imports are timed with it.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    counts = (_MARKER, "ATB_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    os.execve(sys.executable, sys.orig_argv, environment | dict.fromkeys(counts, str(threads)))


def main() -> None:
    """Run the registered benchmarks and print a Markdown table."""
    global quick
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument(
        "words", nargs="*", metavar="WORD", help="run only the benchmarks whose names hold one of these"
    )
    parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    parser.add_argument("--threads", type=int, default=2, help="for both sides (default: 2)")
    arguments = parser.parse_args()
    _restart_in_fair_environment(arguments.threads)
    quick = arguments.quick
    chosen = [entry for entry in _BENCHMARKS if any(w.lower() in entry[0].lower() for w in arguments.words or [""])]
    if not chosen:
        parser.error("no benchmark matches; there are: " + "; ".join(entry[0] for entry in _BENCHMARKS))
    print("| Work | Ours | Of the limit | Peer | Speed-up | Goal | |\n|" + "---|" * 7, flush=True)
    for name, goal, function in chosen:
        results = function()
        for result in results if isinstance(results, Sequence) else [results]:
            print(f"| {' | '.join(_row(name, goal, result))} |", flush=True)
