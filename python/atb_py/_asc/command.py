"""A compiler's command line, pointed at rewritten copies of its sources.

The copies lie in a temporary mirror of the file system, so that they find each other as the originals do. Each begins
with a ``#line`` that names its original, for diagnostics, debuggers and the checker.
"""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import SOURCE_SUFFIXES
from .sources import read_with_headers, redirect_includes, rewrite
from .tokens import decode, encode, line_directive

_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")
_OPTIONS_WITH_VALUE = frozenset(
    "-o -x -B -I -D -U -L -l -u -z -T -MF -MT -MQ -iquote -isystem -idirafter -isysroot -include -imacros "  # noqa: SIM905
    "-Xlinker -Xclang -Xassembler -Xpreprocessor -mllvm -target --param".split()
)
_JOINED_OPTIONS = ("-B", "-D", "-I", "-L", "-iquote", "-isystem", "-l", "-MF", "-o", "-x")
_MAX_RESPONSE_DEPTH = 16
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


def expand_response_files(words: Sequence[str], cwd: str, depth: int = 0) -> tuple[list[str], list[str]]:
    """Return the words with each ``@file`` replaced by those in it, and the files."""
    expanded: list[str] = []
    files: list[str] = []
    for word in words:
        if not word.startswith("@") or not Path(cwd, word[1:]).is_file() or depth > _MAX_RESPONSE_DEPTH:
            expanded.append(word)
            continue
        lexer = shlex.shlex(decode(Path(cwd, word[1:]).read_bytes()), posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escapedquotes = True, "", lexer.quotes
        try:
            inner, inner_files = expand_response_files(list(lexer), cwd, depth + 1)
        except ValueError:  # An open quote, which is the compiler's to judge.
            inner, inner_files = [word], []
        expanded += inner
        files += [word[1:], *inner_files]
    return expanded, files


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
    command = expand_response_files(command, cwd)[0]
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
        rules = _dependency_files(pairs, cwd)
        printed = Path(folder, "printed.d")
        if not rules and any(option in ("-M", "-MM") for option, _ in pairs):
            words += ["-MF", str(printed)]  # It holds the rule of only one source.
        try:
            yield words
        finally:
            for rule in filter(Path.is_file, [*rules, printed]) if copies else ():
                _point_at_originals(rule, mirror.root)
            if printed.exists():
                sys.stdout.write(os.fsdecode(printed.read_bytes()))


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


def _dependency_files(pairs: list[tuple[str, str]], cwd: str) -> list[Path]:
    """Return the files to which the command may write rules for make."""
    options, outputs = {option for option, _ in pairs}, _values(pairs, "-o")
    names = _values(pairs, "-MF")
    names += [option.split(",")[2] for option in options if option.startswith(("-Wp,-MD,", "-Wp,-MMD,"))]
    if not names and options & {"-M", "-MM"}:
        names = outputs
    elif not names and options & {"-MD", "-MMD"}:
        stems = [Path(path).stem for path in _values(pairs, "")]
        names = [f"{stem}.d" for stem in (*stems, *(os.path.splitext(path)[0] for path in outputs))]
        names += [f"{output}-{stem}.d" for output in outputs or ["a"] for stem in stems]  # GCC's, when it links too.
    return [Path(cwd, name) for name in names]


def _point_at_originals(rule: Path, root: str) -> None:
    """A build tool must watch the originals."""
    escaped = re.sub(r"([ #])", r"\\\1", root).replace("$", "$$")
    if (copy := os.fsencode(escaped)) in (content := rule.read_bytes()):
        rule.write_bytes(content.replace(copy, b""))
