"""What a build depended on, as questions about the machine and the answers that they had.

A build is current while every question has the same answer. One about a file or a folder is asked again only if that
path's ``stat`` has changed; as in Git, this takes in the inode and the ctime, which an edit cannot keep.
"""

from __future__ import annotations

import functools
import hashlib
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from atb_py._backend import sdk_path
from atb_py._build import programs

Signature = int
Dependencies = dict[str, tuple[str, Signature | None]]
"""From each question to its answer, and the signature of its path if that can vouch for the answer."""

COARSE_CLOCK = 5  # CLOCK_REALTIMECOARSE, from which files take their times.
_LARGE_BINARY = 1 << 20


def ask(asked: str) -> tuple[str | None, Signature | None]:
    """The answer is None if it needs a compiler and there is none: what was built then still serves."""
    kind, *subjects = asked.split("\0")
    if kind == "file":
        known = settled_signature(subjects[0])
        return _describe_file(subjects[0]), known
    if kind == "folder":
        known = settled_signature(subjects[0])
        return "".join(sorted(map(_describe_entry, entries(*subjects)))), known
    if kind == "glob":
        import glob

        return "\0".join(sorted(glob.glob(subjects[1], root_dir=subjects[0], recursive=True))), None
    if kind == "programs":
        return programs.describe_path(), None
    if kind == "driver":
        return programs.describe_driver(subjects), None
    if kind == "working folder":
        return programs.working_folder(), None
    if kind == "date":
        return time.strftime("%F"), None
    return "", None


def verified(dependencies: Dependencies) -> Dependencies | None:
    """Return them with their paths' present signatures, or None if an answer has changed."""
    renewed: Dependencies = {}
    for asked, (expected, known) in dependencies.items():
        if known is None or signature(asked.split("\0", 2)[1]) != known:
            answer, present = ask(asked)
            if answer not in (expected, None):
                return None
            if present != known:
                renewed[asked] = expected, present
    return dependencies | renewed if renewed else dependencies


def installed_folders() -> tuple[str, ...]:
    """Return how the paths of the system's and the SDK's files begin."""
    return "/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/bin/../", "/lib/", "/lib64/", f"{sdk_path()}/"


class Watch:
    """Tells quickly whether dependencies that were just verified still hold.

    The system's and the SDK's files are most of them. Installers replace such files rather than write into them, so
    their folders stand for them.
    """

    def __init__(self, dependencies: Dependencies) -> None:
        installed = installed_folders()
        self._signatures: dict[str, Signature | None] = {}
        self._others: Dependencies = {}
        for asked, (answer, known) in dependencies.items():
            if known is None:
                self._others[asked] = answer, known
                continue
            kind, path = asked.split("\0", 2)[:2]
            if kind != "file" or not path.startswith(installed):
                self._signatures[path] = known
            elif (folder := path.rpartition("/")[0]) not in self._signatures:
                self._signatures[folder] = settled_signature(folder)

    def holds(self) -> bool:
        is_untouched = list(map(signature, self._signatures)) == list(self._signatures.values())
        return is_untouched and verified(self._others) is not None


def signature(path: str | Path) -> Signature:
    """It is 0 if there is no such path."""
    try:
        status = os.stat(path)
    except OSError:
        return 0
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))


def settled_signature(path: str | Path) -> Signature | None:
    """Return None for a path that changed so lately that another change could get the same time."""
    now, found = time.clock_gettime_ns(COARSE_CLOCK), signature(path)
    with suppress(OSError):
        if latest(os.stat(path).st_ctime_ns) >= now:
            return None
    return found


def latest(time_ns: int) -> int:
    """Some file systems round times down to one or two seconds."""
    return time_ns if time_ns % 10**9 else time_ns + 2 * 10**9


_checksums: dict[str | Path, tuple[Signature | None, str]] = {}


def checksum(path: str | Path) -> str:
    known = settled_signature(path)
    if known is not None and (earlier := _checksums.get(path)) and earlier[0] == known:
        return earlier[1]
    try:
        with open(path, "rb") as file:
            digest = hashlib.sha256(file.read()).hexdigest()[:32]
    except OSError:
        return "unreadable"
    _checksums[path] = known, digest
    return digest


def _describe_file(path: str) -> str:
    """Compilers and shared libraries can be huge, and none of their bytes is copied into a build."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return "no file"
        if status.st_size > _LARGE_BINARY:
            with open(path, "rb") as file:
                head = file.read(18)
            if head.startswith(b"\x7fELF") and head[16:] in (b"\2\0", b"\3\0"):
                return f"{os.path.realpath(path)} {status.st_size} {status.st_mtime_ns}"
    except OSError:
        return "absent"
    return checksum(path)


def entries(folder: str, names: str) -> list[os.DirEntry[str]]:
    """Return those of the folder that have one of the names, which have ``/`` between them, in any case."""
    known = settled_signature(folder)
    listing = _list(folder, known) if known is not None else _list.__wrapped__(folder, 0)
    return [entry for name in listing.keys() & names.lower().split("/") for entry in listing[name]]


@functools.lru_cache(maxsize=1024)
def _list(folder: str, known: Signature) -> dict[str, list[os.DirEntry[str]]]:
    found: dict[str, list[os.DirEntry[str]]] = {}
    with suppress(OSError), os.scandir(folder) as listing:
        for entry in listing:
            found.setdefault(entry.name.lower(), []).append(entry)
    return found


def _describe_entry(entry: os.DirEntry[str]) -> str:
    return entry.name + ("@/" if entry.is_symlink() else "//" if entry.is_dir() else "/")
