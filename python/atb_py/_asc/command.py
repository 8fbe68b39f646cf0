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

from .sources import read_with_headers, rewrite
from .tokens import encode, line_directive

SOURCE_SUFFIXES = (".asc", ".cce", ".cpp", ".cc", ".cxx")
_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")
_OPTIONS_WITH_VALUE = frozenset(
    "-o -x -I -D -U -L -l -u -z -T -MF -MT -MQ -iquote -isystem -idirafter -isysroot -include -imacros "  # noqa: SIM905
    "-Xlinker -Xclang -Xassembler -Xpreprocessor -target --param".split()
)
_JOINED_OPTIONS = ("-I", "-iquote", "-isystem", "-MF", "-o", "-x")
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


def _user_folders(pairs: list[tuple[str, str]], option: str, cwd: str) -> list[str]:
    system = {os.path.realpath(os.path.join(cwd, path)) for path in (*_values(pairs, "-isystem"), *_SYSTEM_FOLDERS)}
    return [path for path in _values(pairs, option) if os.path.realpath(os.path.join(cwd, path)) not in system]


def read_unit(source: str, words: Sequence[str], cwd: str = ".") -> dict[str, str]:
    """Return the texts of a source and of the user's headers that a compiler with these options would find."""
    pairs = split(words)
    return read_with_headers(source, _user_folders(pairs, "-iquote", cwd), _user_folders(pairs, "-I", cwd), cwd)


class _Mirror:
    def __init__(self, root: str, cwd: str) -> None:
        self.root, self._cwd = root, os.path.realpath(cwd)
        self._copies: dict[str, str] = {}

    def folder(self, path: str) -> str:
        """Make the folder's twin, and those that a ".." in its spelling passes through."""
        twin = self.root + os.path.join(self._cwd, path)
        os.makedirs(twin, exist_ok=True)
        return twin

    def write(self, path: str, text: str) -> str:
        copy = os.path.join(self.folder(os.path.dirname(path)), os.path.basename(path))
        first = self._copies.setdefault(os.path.realpath(os.path.join(self._cwd, path)), copy)
        if first == copy:
            Path(copy).write_bytes(encode(line_directive(1, path) + text))
        elif not os.path.exists(copy):
            os.link(first, copy)  # "#pragma once" must see one file.
        return copy


@contextmanager
def rewritten(command: Sequence[str], cwd: str = ".") -> Iterator[list[str]]:
    """Yield the command that does the same for Ascend C. It is valid, in ``cwd``, until the block ends."""
    pairs = split(command)
    with tempfile.TemporaryDirectory(prefix="atb_py-") as root:
        mirror = _Mirror(os.path.realpath(root), cwd)
        copies, additions = _copy_sources(pairs, command, mirror, cwd)
        mirrored = [*_user_folders(pairs, "-I", cwd), *_user_folders(pairs, "-iquote", cwd)] if copies else []
        words: list[str] = []
        chosen = current = "none"
        for option, value in pairs:
            if option == "-x":
                chosen = current = value
            elif option == "":
                language = "c++" if value.endswith(SOURCE_SUFFIXES) else chosen
                words += ["-x", language] if language != current else []
                current, value = language, copies.get(value, value)
            elif option in ("-I", "-iquote") and value in mirrored:
                words += [option, mirror.folder(value)]
            words += filter(None, (option, value))
        yield words + additions
        _mend_dependency_files(pairs, mirror.root, cwd)


def _copy_sources(
    pairs: list[tuple[str, str]], command: Sequence[str], mirror: _Mirror, cwd: str
) -> tuple[dict[str, str], list[str]]:
    """Return where the compiler finds each source that needed a copy, and the options that the copies need."""
    sources = [path for path in _values(pairs, "") if path.endswith(SOURCE_SUFFIXES)]
    units = {source: texts for source in sources if (texts := read_unit(source, command, cwd))}
    results = {source: _as_cpp(source, texts) for source, texts in units.items()}
    if results == units and not any(_is_utf16(Path(cwd, path)) for texts in units.values() for path in texts):
        return {}, []
    copies, additions = {}, [f"-fdebug-prefix-map={mirror.root}="]
    for texts in results.values():
        for path, text in texts.items():
            copies[path] = mirror.write(path, text)
            if _HIDDEN_INCLUDE.search(text):
                additions += ["-iquote", os.path.dirname(path) or "."]
    return copies, additions


def _as_cpp(source: str, texts: dict[str, str]) -> dict[str, str]:
    result = rewrite(texts)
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
