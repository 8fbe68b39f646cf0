"""Tells a process that loads one build again and again whether it is current, without a ``stat`` of every header."""

from __future__ import annotations

import ctypes
import os
import select
import stat
import weakref
from contextlib import suppress

from atb_py._build.dependencies import Summary, installed_folders, settled_signature

_WRITES = 0x2 | 0x4 | 0x8  # IN_MODIFY, IN_ATTRIB, and IN_CLOSE_WRITE for those through a mapping.
_libc = ctypes.CDLL(None)


class _Inotify:
    """Its events are never read, so that all watches, and forked children, see that there has been one."""

    def __init__(self) -> None:
        self._descriptor: int = _libc.inotify_init1(os.O_CLOEXEC)
        if self._descriptor >= 0:
            weakref.finalize(self, os.close, self._descriptor)

    def add(self, path: str) -> bool:
        """Return whether writes to it will be reported. Those by another host to a network's files would not."""
        with suppress(OSError):
            status = os.lstat(path)
            is_local = os.major(status.st_dev) != 0 or status.st_dev == os.stat("/").st_dev
            if stat.S_ISREG(status.st_mode) and is_local:
                return bool(_libc.inotify_add_watch(self._descriptor, os.fsencode(path), _WRITES) >= 0)
        return False

    def has_fired(self) -> bool:
        if self._descriptor < 0:
            return False
        poll = select.poll()
        poll.register(self._descriptor, select.POLLIN)
        return bool(poll.poll(0))


_shared = _Inotify()  # A user may have only 128.


class Watch:
    """The kernel reports writes into the system's and the SDK's files, and their folders show a replacement."""

    def __init__(self, summary: Summary) -> None:
        global _shared
        if _shared.has_fired():
            _shared = _Inotify()
        self._inotify = _shared
        installed = installed_folders()
        unwatched: dict[str, int | None] = {}
        for path, known in zip(summary.paths.split("\0"), summary.signatures, strict=False):
            if not path.startswith(installed) or not self._inotify.add(path):
                unwatched[path] = known
            elif (folder := os.path.dirname(path)) not in unwatched:
                unwatched[folder] = settled_signature(folder)
        self._rest = Summary.of_signatures(unwatched.items(), summary.unsigned)
        self._began_in_time = summary.is_untouched()

    def holds(self) -> bool:
        return self._began_in_time and not self._inotify.has_fired() and self._rest.holds()
