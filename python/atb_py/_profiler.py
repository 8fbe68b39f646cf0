"""Which kernels ran, and for how long."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from typing import Any, NamedTuple

from atb_py._errors import param_error
from atb_py._native import core
from atb_py._table import format_table


class ProfileEvent(NamedTuple):
    """One kernel launch.

    Attributes:
        root: The operation that was called.
        node: The node's index in each enclosing graph, such as ``"2/0"``; empty outside a graph.
        operation: The node's operation.
        kernel: The kernel's name.
        blocks: How many blocks it ran as.
        stream: The stream's handle.
        start_ns: On the clock of ``time.monotonic_ns``.
        duration_ns: The host's time, which says nothing about an NPU.
    """

    root: str
    node: str
    operation: str
    kernel: str
    blocks: int
    stream: int
    start_ns: int
    duration_ns: int


class Profiler:
    """Records every kernel that ends inside a ``with`` block, on any thread or stream.

    Example:
        >>> with atb_py.Profiler() as profiler:
        ...     add3(x, y, z)
        >>> print(profiler.table())
        >>> profiler.save_chrome_trace("trace.json")
    """

    def __init__(self) -> None:
        self.events: list[ProfileEvent] = []
        self._recording: int | None = None

    def __enter__(self) -> Profiler:
        if self._recording is not None:
            raise param_error("Profiler: is recording already; use another one for an inner block")
        self._recording = core.start_profile()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._recording is not None:
            self.events += map(ProfileEvent._make, core.stop_profile(self._recording))
            self._recording = None

    def table(self, limit: int | None = None) -> str:
        """Return a row for each node and kernel, in the order in which they first ran; or the ``limit`` slowest."""
        durations: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for event in self.events:
            place = f"{event.root}/{event.node}" if event.node else event.root
            durations[place, event.operation, event.kernel].append(event.duration_ns)
        total = sum(event.duration_ns for event in self.events) or 1
        keys = list(durations) if limit is None else sorted(durations, key=lambda key: -sum(durations[key]))[:limit]
        rows = [("node", "operation", "kernel", "calls", "total us", "mean us", "share")]
        for key in keys:
            calls, spent = len(durations[key]), sum(durations[key])
            rows.append(
                (
                    key[0],
                    key[1],
                    key[2],
                    str(calls),
                    f"{spent / 1e3:.1f}",
                    f"{spent / calls / 1e3:.1f}",
                    f"{spent / total:.1%}",
                )
            )
        return format_table(rows, text_columns=3)

    def chrome_trace(self) -> dict[str, Any]:
        """Return the events in the format that Perfetto and chrome://tracing read, with a track for each stream."""
        tracks = {stream: track for track, stream in enumerate(dict.fromkeys(event.stream for event in self.events))}
        origin = min((event.start_ns for event in self.events), default=0)
        names = [
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": track, "args": {"name": f"stream {track}"}}
            for track in tracks.values()
        ]
        spans = [
            {
                "ph": "X",
                "name": event.kernel,
                "cat": event.operation,
                "pid": 0,
                "tid": tracks[event.stream],
                "ts": (event.start_ns - origin) / 1e3,
                "dur": event.duration_ns / 1e3,
                "args": {"root": event.root, "node": event.node, "blocks": event.blocks},
            }
            for event in self.events
        ]
        return {"traceEvents": names + spans}

    def save_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        with open(path, "w", encoding="utf-8") as file:
            json.dump(self.chrome_trace(), file)

    def __str__(self) -> str:
        return self.table()
