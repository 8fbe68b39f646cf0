"""A source with the user's headers that it includes, and their rewritten texts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .kernels import Program
from .launches import launch_edits
from .tokens import apply, decode, lex

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_ASCEND_C = re.compile(r"<<\s*<|__global__|__aicore__|kernel_operator\.h|ASCENDC_CUBE_ONLY|__(?:mix|cube|vector)__")


def read_with_headers(
    source: str, quote_folders: Sequence[str], folders: Sequence[str], cwd: str = "."
) -> dict[str, str]:
    """Return each file's text under the path that the compiler would give it. Conditionals are not evaluated."""
    texts: dict[str, str] = {}
    visited: set[tuple[str, str]] = set()
    pending = [source]
    while pending:
        path = pending.pop()
        if path in texts:
            continue
        try:
            texts[path] = decode(Path(cwd, path).read_bytes())
        except OSError:
            continue  # The compiler will say so, if it needs the file.
        folder, name = os.path.split(path)
        identity = os.path.realpath(os.path.join(cwd, folder)), name
        if identity in visited:  # Headers that include each other through ".." have endless spellings.
            continue
        visited.add(identity)
        for quoted, angled in _INCLUDE.findall(texts[path]):
            for place in [folder, *quote_folders, *folders] if quoted else folders:
                if os.path.isfile(os.path.join(cwd, header := os.path.join(place, quoted or angled))):
                    pending.append(header)
                    break
    return texts


def rewrite(texts: dict[str, str]) -> dict[str, str]:
    """Return the files of one translation unit as C++, each with as many lines as before."""
    lexed = {path: lex(text) for path, text in texts.items() if _ASCEND_C.search(text)}
    program = Program(lexed.values())
    rewritten = dict(texts)
    for path, file in lexed.items():
        edits = [edit for run in file.runs() for edit in (*program.type_edits(run), *launch_edits(run))]
        rewritten[path] = apply(texts[path], edits)
    return rewritten
