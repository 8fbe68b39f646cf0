"""Builds sources into a shared library that can be loaded beside older builds of itself."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from atb_py._build import cache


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


def build_library(name: str, units: Sequence[Unit], *, link_flags: Sequence[str] = ()) -> Path:
    """Return the library in the cache, building it if need be. Different code always has a different path.

    Headers found through ``-I`` are rewritten; those found through ``-isystem`` are not.

    Raises:
        CompileError: With the compiler's text.
    """

    def build(output: Path) -> cache.Dependencies:
        from atb_py._build.steps import write_library  # A cached load has no need of it.

        return write_library(output, name, units, {}, link_flags)

    return cache.cached(f"{name}.so", [name, units, link_flags], build).path
