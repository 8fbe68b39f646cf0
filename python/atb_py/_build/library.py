"""Builds sources into a shared library that can be loaded beside older builds of itself."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from atb_py._asc.command import read_unit
from atb_py._asc.tokens import encode
from atb_py._build import cache, compiler, sdk

_SEALED = ["-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"]


class Unit(NamedTuple):
    """One source and its own flags. Paths are absolute, except those of generated files and their folders."""

    source: str
    flags: Sequence[str] = ()
    isolated: bool = False
    """It is reached only through its static initialisers, so others may define the same names."""


def build_library(name: str, units: Sequence[Unit], *, link_flags: Sequence[str] = ()) -> Path:
    """Return the library in the cache, building it if need be. Different code always has a different path.

    Headers found through ``-I`` are rewritten and watched for changes. Those found through ``-isystem`` are neither,
    so put their version in a flag.

    Raises:
        CompileError: With the compiler's text.
    """
    key = [name, [(unit.source, list(unit.flags), cache.checksum(unit.source)) for unit in units], list(link_flags)]
    return cache.cached(f"{name}.so", key, lambda output: write_library(output, name, units, {}, link_flags)).path


def write_library(
    output: Path, subject: str, units: Sequence[Unit], generated: Mapping[str, str], link_flags: Sequence[str] = ()
) -> cache.Dependencies:
    """Compile the units in parallel, each through the cache, and link them. ``generated`` maps paths to texts."""
    # GCC would otherwise share inline functions' statics among all libraries, old builds of this one included.
    is_gcc = not compiler.is_clang()
    with tempfile.TemporaryDirectory(prefix="atb_py-") as name:
        folder = Path(name)
        for path, text in generated.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(encode(text))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(lambda unit: _compile(unit, folder, subject, is_gcc), units))
        inputs = [str(built.path) for built in objects]
        options = ["-shared", "-Wl,-Bsymbolic", *compiler.user_flags(), *link_flags, *sdk.link_flags()]
        compiler.run_compiler([*inputs, "-o", str(output), *options], folder, subject)
    return {path: digest for built in objects for path, digest in built.dependencies.items()}


def _compile(unit: Unit, folder: Path, subject: str, is_gcc: bool) -> cache.Built:
    gcc_flags = [*compiler.GCC_SAFEGUARDS, "-fno-gnu-unique", *(["-fwhole-program"] if unit.isolated else [])] if is_gcc else []
    flags = [*sdk.compile_flags(), *_SEALED, *gcc_flags, *unit.flags, *compiler.user_flags()]
    started = time.time_ns()

    def build(output: Path) -> cache.Dependencies:
        rule = output.with_suffix(".d")
        arguments = [*flags, "-c", unit.source, "-o", str(output), "-MMD", "-MT", "object", "-MF", str(rule)]
        if warnings := compiler.run_compiler(arguments, folder, subject):
            print(warnings, file=sys.stderr)
        generated = os.path.realpath(folder) + os.sep
        paths = filter(os.path.isabs, compiler.read_dependencies(rule))
        return cache.snapshot((path for path in paths if not path.startswith(generated)), started)

    texts = read_unit(unit.source, flags, str(folder))
    return cache.cached(f"{Path(unit.source).stem}.o", [flags, unit.source, texts], build)
