"""Built files, filed under a hash of what they were built from.

An entry is a folder with a lock, the file, and a manifest of the checksums of that file and of the headers behind it.
Builders take the lock; readers need none, since the manifest appears last and at once. The file's name holds its own
checksum, so new code never has the path of old code, which ``dlopen`` would hand back.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from atb_py._build import sdk
from atb_py._errors import CompileError

MAX_ENTRIES = 1000
MAX_BYTES = 2 << 30
_ENTRY_NAME = re.compile(r"\w*-[0-9a-f]{32}")

Dependencies = dict[str, str]
"""From the path of each file that a build read to its checksum."""


class Built(NamedTuple):
    path: Path
    dependencies: Dependencies


def cache_folder() -> Path:
    if chosen := os.environ.get("ATB_PY_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    base = os.environ.get("XDG_CACHE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "atb_py").absolute()


def checksum(path: str | Path) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return "unreadable"


def snapshot(paths: Iterable[str], since_ns: int) -> Dependencies:
    """A file that was saved while the build ran may not be what the compiler read, so it will never match."""

    def is_settled(path: str) -> bool:
        return os.path.exists(path) and not since_ns < os.stat(path).st_ctime_ns <= time.time_ns()

    return {path: checksum(path) if is_settled(path) else "changed" for path in paths}


def cached(file_name: str, key: object, build: Callable[[Path], Dependencies]) -> Built:
    """Return the file for ``key``, which is anything that JSON can hold, calling ``build`` with a path to write if
    there is none. The SDK, CXX and CXXFLAGS are part of every key."""
    stem, suffix = os.path.splitext(file_name)
    stem = re.sub(r"\W", "_", stem, flags=re.ASCII)[:64]
    facts = [key, suffix, sdk.fingerprint(), os.environ.get("CXX"), os.environ.get("CXXFLAGS")]
    entry = cache_folder() / "builds" / f"{stem}-{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]}"
    with suppress(_CorruptError):
        if found := _read(entry):
            return found
    with _locked(entry):
        try:
            if found := _read(entry):
                return found
        except _CorruptError as error:
            (entry / "manifest.json").unlink(missing_ok=True)
            warnings.warn(f"the cache entry {entry} is corrupt: {error}; building it again", RuntimeWarning, 2)
        try:
            dependencies = build(entry / f"unfinished{suffix}")
        except BaseException:
            _remove(entry)
            raise
        built = _publish(entry, stem, suffix, dependencies)
    _prune(entry.parent)
    return built


class _CorruptError(Exception):
    pass


def _read(entry: Path) -> Built | None:
    """Return None for an entry that is absent, or stale because a header has changed."""
    try:
        manifest = json.loads((entry / "manifest.json").read_bytes())
        built = Built(entry / manifest["file"], dict(manifest["dependencies"]))
        expected = manifest["checksum"]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError):
        raise _CorruptError("its manifest cannot be read") from None
    if checksum(built.path) != expected:
        raise _CorruptError(f"{built.path.name} is missing or does not match its checksum")
    if any(checksum(path) != known for path, known in built.dependencies.items()):
        return None
    with suppress(OSError):  # A read-only cache still serves.
        os.utime(entry)
    return built


def _publish(entry: Path, stem: str, suffix: str, dependencies: Dependencies) -> Built:
    digest = checksum(entry / f"unfinished{suffix}")
    path = (entry / f"unfinished{suffix}").replace(entry / f"{stem}-{digest[:16]}{suffix}")
    manifest = {"file": path.name, "checksum": digest, "dependencies": dependencies}
    (entry / "unfinished.json").write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    (entry / "unfinished.json").replace(entry / "manifest.json")
    for other in entry.iterdir():
        if other.name not in (path.name, "manifest.json", "lock"):
            other.unlink()
    return Built(path, dependencies)


@contextmanager
def _locked(entry: Path, *, wait: bool = True) -> Iterator[None]:
    """The kernel releases the lock of a builder that was killed."""
    while True:
        try:
            entry.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(entry / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and entry.parent.is_dir():
                continue
            raise CompileError(
                f"the build cache {cache_folder()} cannot be written ({error.strerror}); "
                "set ATB_PY_CACHE_DIR to a folder that can"
            ) from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_nlink > 0:  # Or the entry was removed while this waited.
                yield
                return
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # A child forked meanwhile shares the descriptor.
            os.close(descriptor)


def _remove(entry: Path) -> None:
    """The caller holds the lock, which goes last."""
    with suppress(OSError):
        for path in sorted(entry.iterdir(), key=lambda path: (path.name == "lock", path.name != "manifest.json")):
            path.unlink()
        entry.rmdir()


def _prune(folder: Path) -> None:
    """Remove the entries that were used longest ago."""
    entries = []
    for entry in folder.iterdir():
        with suppress(OSError):
            if _ENTRY_NAME.fullmatch(entry.name):
                entries.append((entry.stat().st_mtime_ns, sum(path.stat().st_size for path in entry.iterdir()), entry))
    total = 0
    for count, (_, size, entry) in enumerate(sorted(entries, reverse=True)):
        total += size
        if count >= MAX_ENTRIES or (count > 0 and total > MAX_BYTES):
            with suppress(BlockingIOError, CompileError), _locked(entry, wait=False):
                _remove(entry)
