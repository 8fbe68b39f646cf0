"""Replaces a user's file only when the new one is whole."""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def replace(path: Path, finished: Path) -> None:
    """Give ``path`` the content of ``finished``. A symbolic link stays one, and the file keeps its mode and owner.

    A program that runs the old file keeps it, and so do its other hard links.
    """
    path = path.resolve()
    partial = path.with_name(f".atb-py-{os.urandom(8).hex()}")
    try:
        shutil.copy(finished, partial)
        with suppress(FileNotFoundError):
            old = path.stat()
            with suppress(PermissionError):
                os.chown(partial, old.st_uid, old.st_gid)
            becomes_program = os.access(finished, os.X_OK) and not old.st_mode & 0o111
            partial.chmod(stat.S_IMODE(old.st_mode) | ((old.st_mode & 0o444) >> 2 if becomes_program else 0))
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
