"""Runs the host's C++ compiler."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from atb_py._asc.command import rewritten
from atb_py._build.programs import find_compiler, working_folder
from atb_py._errors import CompileError

# GCC 12 may rewrite a loop's addresses as offsets from null. These passes then miss its stores, and drop the call.
GCC_SAFEGUARDS = ("-fno-ipa-pure-const", "-fno-ipa-modref")


def run_compiler(arguments: Sequence[str], generated: Path, subject: str) -> tuple[str, str]:
    """Compile or link, with Ascend C sources rewritten, and return the output and the warnings.

    Files in the folder ``generated`` are shown by their paths within it.

    Raises:
        CompileError: With the compiler's text, under a line that names ``subject``.
    """
    # ccache's direct mode does not see a header that would now be found earlier, and its base folder would respell
    # the paths of the dependencies.
    environment = os.environ | {"CCACHE_NODIRECT": "1", "CCACHE_BASEDIR": ""}
    with rewritten([*find_compiler(), *arguments], working_folder()) as command:
        result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    text = result.stderr.decode(errors="replace").replace(f"{generated}/", "").rstrip()
    if result.returncode != 0:
        raise CompileError(f"{subject} does not build:\n{text or f'{command[0]} ended with {result.returncode}'}")
    return os.fsdecode(result.stdout), text


def is_clang() -> bool:
    result = subprocess.run([*find_compiler(), "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    return b"clang" in result.stdout


def read_dependencies(path: Path) -> list[str]:
    """Return the prerequisites in the rule that ``-MD`` wrote."""
    rule = os.fsdecode(path.read_bytes()).replace("\\\n", " ")
    words = re.findall(r"(?:\\[ \t#]|[^ \t\n])+", rule)[1:]
    return [re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words]
