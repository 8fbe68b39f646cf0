"""Writes several files of a folder, all or none, while no other such writer and no ``load_operator`` reads it.

A file that exists is written in place, so it keeps its links, mode and owner. Before that, a journal in the folder
records what each file held; deleting the journal commits. Whoever finds it undoes the writes: the writer after an
error, a watchdog process if the writer is killed, or the next writer if the whole machine stopped.

This file is also the watchdog's program, so it imports only the standard library.
"""

from __future__ import annotations

import fcntl
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

JOURNAL = ".atb-py-journal"


def write(root: Path, plan: Callable[[], Mapping[Path, bytes]]) -> list[Path]:
    """Call ``plan`` under the lock for the contents of files within ``root``, write them and return their paths."""
    with _locked_folder(root) as (lock, made):
        _undo(root)
        files = plan()
        with _watchdog(root, lock, made):
            try:
                _apply(root, files)
            except BaseException:
                _undo(root)
                raise
    return list(files)


@contextmanager
def reading(root: Path) -> Iterator[bool]:
    """Keep writers out, and yield whether the last one finished or was undone."""
    lock = os.open(root, os.O_RDONLY)
    try:
        with suppress(OSError):  # Where there are no locks, nothing can be writing.
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield not (root / JOURNAL).exists()
    finally:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_UN)  # A child forked meanwhile shares the descriptor.
        os.close(lock)


@contextmanager
def _locked_folder(root: Path) -> Iterator[tuple[int, list[Path]]]:
    """Yield the descriptor that holds the lock, and the folders made for ``root``, which go again if left empty."""
    made: list[Path] = []
    while True:
        made = made or _missing_folders(root)
        try:
            root.mkdir(parents=True, exist_ok=True)
            lock = os.open(root, os.O_RDONLY)
        except OSError:
            _remove_folders(made)
            raise
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.fstat(lock).st_nlink > 0:  # Or a writer that failed removed the folder while this waited.
                try:
                    yield lock, made
                finally:
                    _remove_folders(made)
                return
        finally:
            os.close(lock)


def _missing_folders(folder: Path) -> list[Path]:
    return [each for each in (folder, *folder.parents) if not os.path.lexists(each)]


def _remove_folders(folders: Sequence[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _watchdog(root: Path, lock: int, made: list[Path]) -> Iterator[None]:
    """It has a session of its own, so that no signal to the terminal's job reaches it, and it shares the lock."""
    import subprocess

    command = [sys.executable, "-I", "-S", __file__, str(root), *map(str, made)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, pass_fds=[lock], start_new_session=True) as process:
        assert process.stdout is not None
        process.stdout.readline()
        try:
            yield
        finally:
            if not (root / JOURNAL).exists():
                process.kill()


def _apply(root: Path, files: Mapping[Path, bytes]) -> None:
    changes = {path: (old, new) for path, new in files.items() if (old := _read(path)) != new}
    folders = {folder for path in changes for folder in _missing_folders(path.parent)}
    # Paths are relative, so that a copy of the folder undoes its own files.
    journal = {
        "folders": [str(folder.relative_to(root)) for folder in folders],
        "files": [
            [str(path.relative_to(root)), None if old is None else old.hex(), new.hex()]
            for path, (old, new) in changes.items()
        ],
    }
    _overwrite(root / JOURNAL, None, json.dumps(journal).encode())
    for path, (old, new) in changes.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        _overwrite(path, old, new)
    (root / JOURNAL).unlink()


def _undo(root: Path) -> None:
    if (recorded := _read(root / JOURNAL)) is None:
        return
    try:
        journal = json.loads(recorded)
    except ValueError:  # It was cut short, so no other file was touched.
        journal = {"folders": [], "files": []}
    for name, old_digits, new_digits in journal["files"]:
        old, present = None if old_digits is None else bytes.fromhex(old_digits), _read(root / name)
        if present is None or present == old:
            continue
        if not _is_between(present, old or b"", bytes.fromhex(new_digits)):
            raise ValueError(
                f"an export to {root} was cut short, and {root / name} has been edited since; put the files in "
                f"order, then delete {root / JOURNAL}"
            )
        if old is None:
            (root / name).resolve().unlink()
        else:
            _overwrite(root / name, present, old)
    _remove_folders([root / name for name in journal["folders"]])
    (root / JOURNAL).unlink(missing_ok=True)


def _is_between(present: bytes, one: bytes, other: bytes) -> bool:
    """Whether writing either content over the other could have left this."""
    for first, second in ((one, other), (other, one)):
        done = _common_length(present, first)
        if present[done:] == second[done : len(present)]:
            return True
    return False


def _common_length(one: bytes, other: bytes) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - These are contents, not paths.


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _overwrite(path: Path, old: bytes | None, new: bytes) -> None:
    """The file is cut to length last, so that going back needs no space that a full disk lacks."""
    start = _common_length(old or b"", new)
    try:
        with open(path, "wb" if old is None else "r+b") as file:
            file.seek(start)
            file.write(new[start:])
            file.truncate()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), b"ready\n")
    sys.stdin.read()  # It ends when the writer does.
    _undo(Path(sys.argv[1]))
    _remove_folders([Path(name) for name in sys.argv[2:]])
