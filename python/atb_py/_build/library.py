"""Builds sources into a shared library that can be loaded beside older builds of itself."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from atb_py._build import cache
from atb_py._build.dependencies import without_folder


class Unit(NamedTuple):
    """One source and its own flags."""

    source: str
    """An absolute path, or the relative one of a generated file."""
    flags: Sequence[str] = ()
    generated_folders: Sequence[str] = ()
    """Folders of generated headers, which are searched first."""
    owner: str = ""
    """What several owners' units define under one name stays each owner's own. Shared code has no owner."""
    is_closed: bool = False
    """It is reached only through its static initialisers, so it shares no name with any other unit."""


def build_library(
    name: str, units: Sequence[Unit], *, link_flags: Sequence[str] = (), bundled_headers: str | None = None
) -> Path:
    """Return the library in the cache, building it if need be. Different code always has a different path.

    Headers found through ``-I`` are rewritten; those found through ``-isystem`` are not. ``bundled_headers`` is a
    folder that changes only together with a linked library, so that a cached load need not look into it.

    Raises:
        CompileError: With the compiler's text.
    """

    def build(output: Path) -> cache.Dependencies:
        from atb_py._build.steps import write_library  # A cached load has no need of it.

        dependencies = write_library(output, name, units, {}, link_flags)
        return without_folder(dependencies, bundled_headers) if bundled_headers else dependencies

    return cache.cached(f"{name}.so", [name, units, link_flags, bundled_headers], build).path
