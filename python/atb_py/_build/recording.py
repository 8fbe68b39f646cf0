"""Records a build's dependencies, and distrusts those that changed while it ran."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable

from atb_py._build.dependencies import COARSE_CLOCK, Dependencies, ask, entries, latest

UNKNOWN = ("unknown", None)
"""An answer that never holds, so that the next load builds again."""
UNCACHEABLE = "uncacheable"
"""The question that always gets it."""


def question(kind: str, *subjects: str) -> str:
    """The kinds are those of ``dependencies.ask``."""
    return "\0".join([kind, *subjects])


def begin() -> int:
    """Return a time that divides the changes made so far from those to come."""
    now = time.time_ns()
    while time.clock_gettime_ns(COARSE_CLOCK) <= now:
        time.sleep(0.0005)
    return now


def observe(questions: Iterable[str], since_ns: int) -> Dependencies:
    """What changed after ``since_ns`` may not be what the build saw."""
    found: Dependencies = {}
    for asked in questions:
        answer, known = ask(asked)
        if answer is None or asked == UNCACHEABLE or _has_changed(asked, since_ns):
            found[asked] = UNKNOWN
        else:
            found[asked] = answer, known
    return found


def merged(parts: Iterable[Dependencies]) -> Dependencies:
    found: Dependencies = {}
    for part in parts:
        for asked, result in part.items():
            found[asked] = result if found.get(asked, result)[0] == result[0] else UNKNOWN
    return found


def _has_changed(asked: str, since_ns: int) -> bool:
    def is_recent(time_ns: int) -> bool:
        return since_ns < latest(time_ns) and time_ns <= time.time_ns()

    def is_new(path: str) -> bool:
        """A folder that only gained or lost an entry is the same folder; one that was moved here is not."""
        try:
            status = os.lstat(path)
        except OSError:
            return False
        is_same_folder = stat.S_ISDIR(status.st_mode) and status.st_mtime_ns == status.st_ctime_ns
        return is_recent(status.st_ctime_ns) and not is_same_folder

    kind, *subjects = asked.split("\0")
    if kind == "file":
        return is_new(subjects[0]) or (os.path.islink(subjects[0]) and is_new(os.path.realpath(subjects[0])))
    if kind == "folder" and os.path.isdir(subjects[0]) and is_recent(os.stat(subjects[0]).st_ctime_ns):
        return is_new(subjects[0]) or any(is_new(entry.path) for entry in entries(*subjects))
    return False
