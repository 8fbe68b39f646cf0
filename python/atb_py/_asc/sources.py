"""A source with the user's headers that it includes, and their rewritten texts."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .cores import constexpr_edits, specialised
from .kernels import Program
from .launches import launch_edits
from .tokens import apply, decode, lex

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_ASCEND_C = re.compile(
    r"<<\s*<|__global__|__aicore__|kernel_operator\.h|ASCENDC_CUBE_ONLY|__(?:mix|cube|vector)__|__DAV_C220_|g_coreType"
)


def read_with_headers(
    source: str,
    quote_folders: Sequence[str] = (),
    folders: Sequence[str] = (),
    system_folders: Sequence[str] = (),
    cwd: str = ".",
) -> dict[str, str]:
    """Return each file's text under the path that the compiler would give it. Conditionals are not evaluated.

    A header within ``system_folders`` is left out, unless it stands beside the file that includes it.
    """
    system = tuple(os.path.join(os.path.realpath(os.path.join(cwd, folder)), "") for folder in system_folders)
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
        for quoted, angled in INCLUDE.findall(texts[path]):
            if header := find_header(quoted or angled, [folder, *quote_folders, *folders] if quoted else folders, cwd):
                is_beside = quoted and header == os.path.join(folder, quoted) and not os.path.isabs(quoted)
                if is_beside or not os.path.realpath(os.path.join(cwd, header)).startswith(system):
                    pending.append(header)
    return texts


def find_header(name: str, folders: Iterable[str | Path], cwd: str = ".") -> str | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.isfile(os.path.join(cwd, path))), None)


def include_directive(path: str | Path) -> str:
    """Include a file by its whole path, where another of its name could be found instead."""
    return f'#include "{path}"' if ">" in str(path) else f"#include <{path}>"


def redirect_includes(text: str, copies: dict[str, str]) -> str:
    """Point each include that gives an absolute path at that file's copy, if it has one."""

    def redirect(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return match[0].replace(name, copies.get(name, name)) if os.path.isabs(name) else match[0]

    return INCLUDE.sub(redirect, text)


def rewrite(texts: dict[str, str], defined: Sequence[str] = ()) -> dict[str, str]:
    """Return the files of one translation unit as C++, with every line keeping its number."""
    lexed = {path: lex(text) for path, text in texts.items() if _ASCEND_C.search(text)}
    program = Program(lexed.values(), defined)
    rewritten = dict(texts)
    kinds = {kernel.cores for file in lexed.values() for run in file.runs() for kernel in program.kernels(run)}
    cores = kinds.pop() if len(kinds) == 1 else "mix"
    for path, file in lexed.items():
        finders = (program.opening_edits, launch_edits, constexpr_edits)
        edits = [edit for run in file.runs() for find in finders for edit in find(run)]
        rewritten[path] = specialised(apply(texts[path], edits), cores, program.runs_on_a_core)
    return rewritten
