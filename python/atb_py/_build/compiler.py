"""Runs the host's C++ compiler."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from atb_py._asc.command import rewritten
from atb_py._errors import CompileError

# GCC 12 may rewrite a loop's addresses as offsets from null. These passes then miss its stores, and drop the call.
GCC_SAFEGUARDS = ("-fno-ipa-pure-const", "-fno-ipa-modref")


def find_compiler() -> list[str]:
    """Return the command in CXX, or else the first compiler on the PATH."""
    cure = "install GCC 11 or Clang 14, or newer (on Debian or Ubuntu: apt install g++), or name a compiler in CXX"
    if chosen := os.environ.get("CXX", "").strip():
        words = [chosen] if os.path.isfile(chosen) else _words_of("CXX")
        if shutil.which(words[0]) is None:
            raise CompileError(f"CXX names the C++ compiler {words[0]}, which cannot be found; {cure}")
        return words
    for name in ("g++", "c++", "clang++"):
        if shutil.which(name):
            return [name]
    raise CompileError(f"no C++ compiler was found: the PATH has none of g++, c++ and clang++; {cure}")


def user_flags() -> list[str]:
    return _words_of("CXXFLAGS")


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise CompileError(f"{variable} cannot be split into words as a shell would: {error}") from None


def run_compiler(arguments: Sequence[str], cwd: Path, subject: str) -> str:
    """Compile or link, with Ascend C sources rewritten, and return the warnings.

    Raises:
        CompileError: With the compiler's text, under a line that names ``subject``.
    """
    with rewritten([*find_compiler(), *arguments], str(cwd)) as command:
        result = subprocess.run(
            command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    text = result.stdout.decode(errors="replace").rstrip()
    if result.returncode != 0:
        raise CompileError(f"{subject} does not build:\n{text or f'{command[0]} ended with {result.returncode}'}")
    return text


def is_clang() -> bool:
    result = subprocess.run([*find_compiler(), "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    return b"clang" in result.stdout


def read_dependencies(path: Path) -> list[str]:
    """Return the prerequisites in the rule that ``-MMD`` wrote."""
    rule = os.fsdecode(path.read_bytes()).replace("\\\n", " ")
    words = re.findall(r"(?:\\[ \t#]|[^ \t\n])+", rule)[1:]
    return [re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words]
