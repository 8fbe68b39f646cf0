"""Reads an operator's CMakeLists.txt, so that loading one needs no CMake."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from atb_py._plugins import configs

_PIECE = re.compile(
    r"""(?P<blank> \s+ | \#\[(?P<level>=*)\[.*?\](?P=level)\] | \#[^\n]* )
      | "(?P<quoted>(?:\\.|[^"\\])*)" | (?P<bare>(?:\\.|[^\s()\#"\\])+) | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_WITHOUT_EFFECT = ("cmake_minimum_required", "project", "message", "add_subdirectory")


class Operation(NamedTuple):
    name: str
    sources: list[Path]


class Kernel(NamedTuple):
    operation: str
    function: str
    soc: str
    kind: str
    source: Path
    name: str
    include_folders: list[Path]


class CMakeLists:
    """The commands that such a file needs: variables, globs, flags, add_operation and add_kernel."""

    def __init__(self, path: Path, root: Path) -> None:
        self.folder = path.parent
        self.operations: list[Operation] = []
        self.kernels: list[Kernel] = []
        self.flags: list[str] = []
        self._variables = dict.fromkeys(("CMAKE_CURRENT_LIST_DIR", "CMAKE_CURRENT_SOURCE_DIR"), ".")
        self._variables |= dict.fromkeys(("PROJECT_SOURCE_DIR", "CMAKE_SOURCE_DIR"), os.path.relpath(root, self.folder))
        for line, arguments in _commands(path):
            self._run(line, [word for text in arguments for word in self._expand(text)])

    def _expand(self, text: str) -> list[str]:
        """A quoted list is split too, as it would be on its way into any of these commands."""
        text = re.sub(r"\\(.)|\$\{(\w+)\}", lambda m: m[1] or self._variables.get(m[2], ""), text)
        return [word for word in text.split(";") if word]

    def _run(self, line: configs.text.Line, words: list[str]) -> None:
        command, first, rest = line.text.lower(), words[:1], words[1:]
        if command == "set" and words:
            self._variables[words[0]] = ";".join(rest)
        elif command == "list" and first == ["APPEND"] and rest:
            self._variables[rest[0]] = ";".join([self._variables.get(rest[0], ""), *rest[1:]])
        elif command == "file" and first in (["GLOB"], ["GLOB_RECURSE"]) and rest:
            patterns = [re.sub(r"([^/]*)$", r"**/\1", p, count=1) if first != ["GLOB"] else p for p in rest[1:]]
            found = (name for pattern in patterns for name in glob.glob(pattern, root_dir=self.folder, recursive=True))
            self._variables[rest[0]] = ";".join(sorted(found))
        elif command == "include_directories":
            self.flags += [f"-I{self._path(word)}" for word in words if word not in ("SYSTEM", "BEFORE", "AFTER")]
        elif command in ("add_definitions", "add_compile_options", "add_compile_definitions"):
            self.flags += [f"-D{word}" for word in words] if command == "add_compile_definitions" else words
        elif command == "add_operation":
            if not rest:
                raise line.error('add_operation has no sources; write add_operation(XOperation "a.cpp;b.cpp")')
            self.operations.append(Operation(words[0], [self._file(line, word) for word in rest]))
        elif command == "add_kernel":
            self._add_kernel(line, words)
        elif command not in _WITHOUT_EFFECT:
            raise line.error(
                f"load_operator cannot read {line.text}({' '.join(first)} ...); it knows set, list(APPEND), "
                "file(GLOB), include_directories, add_compile_definitions, add_compile_options, add_operation and "
                "add_kernel"
            )

    def _add_kernel(self, line: configs.text.Line, words: list[str]) -> None:
        if not self.operations:
            raise line.error("add_kernel must follow its add_operation")
        if len(words) < 5 or words[5:6] not in ([], ["INCLUDE_DIRECTORIES"]):
            raise line.error("write add_kernel(function ascend910b vector source XKernel [INCLUDE_DIRECTORIES ...])")
        function, soc, kind, source, name = words[:5]
        if kind not in ("vector", "cube", "mix"):
            raise line.error(f"the core type is '{kind}'; use vector, cube or mix")
        folders = [self._path(word) for word in words[6:]]
        self.kernels.append(
            Kernel(self.operations[-1].name, function, soc, kind, self._file(line, source), name, folders)
        )

    def _path(self, word: str) -> Path:
        return Path(os.path.normpath(self.folder / word))

    def _file(self, line: configs.text.Line, word: str) -> Path:
        if not self._path(word).is_file():
            raise line.error(f"{line.text} names {self._path(word)}, which is no file")
        return self._path(word)


def _commands(path: Path) -> Iterator[tuple[configs.text.Line, list[str]]]:
    """Each command's name and line, and its arguments."""
    text = configs.text.read_text(path)
    arguments: list[str] = []
    command, depth = None, 0
    for piece in _PIECE.finditer(text):
        if piece["blank"]:
            continue
        line = configs.text.Line(path, text.count("\n", 0, piece.start()) + 1, piece[0])
        if command is None and piece["bare"]:
            command, arguments = line, []
        elif command is not None and piece[0] == "(":
            depth += 1
        elif command is not None and depth > 0 and piece[0] == ")":
            depth -= 1
            if depth == 0:
                yield command, arguments
                command = None
        elif depth > 0 and not piece["other"]:
            arguments.append(piece["bare"] or piece["quoted"])
        else:
            raise line.error(f"unexpected {piece[0]}; a command is written name(arguments)")
    if command is not None:
        raise command.error(f"{command.text} lacks its closing parenthesis")
