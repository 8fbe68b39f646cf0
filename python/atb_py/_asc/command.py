"""A compiler's command line, pointed at rewritten copies of its sources.

The copies lie in a temporary mirror of the file system, so that they find each other as the originals do. Each begins
with a ``#line`` that names its original, for diagnostics, debuggers and the checker.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import SOURCE_SUFFIXES
from .sources import read_with_headers, redirect_includes, rewrite
from .tokens import encode, line_directive

_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")
_OPTIONS_WITH_VALUE = frozenset(
    "-o -x -I -D -U -L -l -u -z -T -MF -MT -MQ -iquote -isystem -idirafter -isysroot -include -imacros "  # noqa: SIM905
    "-Xlinker -Xclang -Xassembler -Xpreprocessor -target --param".split()
)
_JOINED_OPTIONS = ("-D", "-I", "-iquote", "-isystem", "-MF", "-o", "-x")
_HIDDEN_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*[^\s\"<]|__has_include", re.MULTILINE)


def split(words: Sequence[str]) -> list[tuple[str, str]]:
    """Pair each option with its value, or with "". An input file is the value of the option ""."""
    pairs, rest = [], iter(words)
    for word in rest:
        joined = next((option for option in _JOINED_OPTIONS if word.startswith(option)), "")
        if word in _OPTIONS_WITH_VALUE:
            pairs.append((word, next(rest, "")))
        elif joined:
            pairs.append((joined, word.removeprefix(joined)))
        else:
            pairs.append((word, "") if word.startswith("-") else ("", word))
    return pairs


def _values(pairs: list[tuple[str, str]], option: str) -> list[str]:
    return [value for name, value in pairs if name == option]


def read_unit(source: str, words: Sequence[str], cwd: str = ".") -> dict[str, str]:
    """Return the texts of a source and of the user's headers that a compiler with these options would find."""
    pairs = split(words)
    system = [*_values(pairs, "-isystem"), *_SYSTEM_FOLDERS]
    return read_with_headers(source, _values(pairs, "-iquote"), _values(pairs, "-I"), system, cwd)


class _Mirror:
    def __init__(self, folder: str, cwd: str, paths: Sequence[str]) -> None:
        """The root lies so deep that no ".." in ``paths`` leads out of ``folder``, where it could hit an original."""
        depth = max((path.split(os.sep).count("..") for path in paths), default=0)
        self.root = os.path.join(os.path.realpath(folder), *["_"] * depth)
        self._cwd = os.path.realpath(cwd)
        self._first_copies: dict[str, str] = {}

    def twin(self, path: str) -> str:
        return self.root + os.path.join(self._cwd, path)

    def make_folder(self, path: str) -> str:
        """Make the folder's twin, and those that a ".." in its spelling passes through."""
        os.makedirs(self.twin(path), exist_ok=True)
        return self.twin(path)

    def write(self, path: str, text: str) -> None:
        self.make_folder(os.path.dirname(path))
        copy = self.twin(path)
        first = self._first_copies.setdefault(os.path.realpath(os.path.join(self._cwd, path)), copy)
        if first == copy:
            Path(copy).write_bytes(encode(line_directive(1, path) + text))
        elif not os.path.exists(copy):
            os.link(first, copy)  # "#pragma once" must see one file.


@contextmanager
def rewritten(command: Sequence[str], cwd: str = ".") -> Iterator[list[str]]:
    """Yield the command that does the same for Ascend C. It is valid, in ``cwd``, until the block ends."""
    pairs = split(command)
    texts = _texts_to_copy(command, cwd)
    with tempfile.TemporaryDirectory(prefix="atb_py-") as folder:
        mirror = _Mirror(folder, cwd, [*texts, *_values(pairs, "-I"), *_values(pairs, "-iquote")])
        copies = {path: mirror.twin(path) for path in texts}
        for path, text in texts.items():
            mirror.write(path, redirect_includes(text, copies))
        words: list[str] = []
        chosen = current = "none"
        for option, value in pairs:
            if option == "-x":
                chosen = current = value
            elif option == "":
                language = "c++" if value.endswith(SOURCE_SUFFIXES) else chosen
                words += ["-x", language] if language != current else []
                current, value = language, copies.get(value, value)
            elif option in ("-I", "-iquote") and copies:
                words += [option, mirror.make_folder(value)]
            words += filter(None, (option, value))
        if copies:
            words.append(f"-fdebug-prefix-map={mirror.root}=")
        # An include that the scan could not follow must still find its original.
        for place in {os.path.dirname(path) for path, text in texts.items() if _HIDDEN_INCLUDE.search(text)}:
            words += ["-iquote", place or "."]
        try:
            yield words
        finally:
            _mend_dependency_files(pairs, mirror.root, cwd)


def _texts_to_copy(command: Sequence[str], cwd: str) -> dict[str, str]:
    """Return the rewritten sources with their headers, or nothing if the originals will do."""
    pairs = split(command)
    defined = [value.partition("=")[0] for value in _values(pairs, "-D")]
    originals: dict[str, str] = {}
    results: dict[str, str] = {}
    for source in _values(pairs, ""):
        if source.endswith(SOURCE_SUFFIXES) and (texts := read_unit(source, command, cwd)):
            originals |= texts
            results |= _as_cpp(source, texts, defined)
    return results if results != originals or any(_is_utf16(Path(cwd, path)) for path in originals) else {}


def _as_cpp(source: str, texts: dict[str, str], defined: list[str]) -> dict[str, str]:
    result = rewrite(texts, defined)
    headers = ["plugin/asc_launch.h"] if result != texts else []
    # The vendor's compiler knows the qualifiers without any include.
    everything = "".join(texts.values())
    if re.search(r"\b__global__\b", everything) and "kernel_operator.h" not in everything:
        headers.append("ascendc_api/language.h")
    if headers:
        result[source] = (
            "".join(f"#include <{name}>\n" for name in headers) + line_directive(1, source) + result[source]
        )
    return result


def _is_utf16(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in (b"\xff\xfe", b"\xfe\xff")


def _mend_dependency_files(pairs: list[tuple[str, str]], root: str, cwd: str) -> None:
    """A build tool must watch the originals."""
    if not any(option in ("-MD", "-MMD", "-MF") for option, _ in pairs):
        return
    named_after = _values(pairs, "-o") or [os.path.basename(path) for path in _values(pairs, "")]
    for name in _values(pairs, "-MF") or [os.path.splitext(path)[0] + ".d" for path in named_after]:
        if (path := Path(cwd, name)).is_file():
            path.write_bytes(path.read_bytes().replace(os.fsencode(root.replace(" ", "\\ ")), b""))
