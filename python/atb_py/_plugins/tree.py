"""Builds a folder that is laid out as ATB's tree, or its ops_customize, is."""

from __future__ import annotations

import re
from pathlib import Path

from atb_py._asc.tokens import decode
from atb_py._build import cache
from atb_py._build.library import Unit, write_library
from atb_py._errors import CompileError
from atb_py._plugins import configs, folders, frame, shared_files
from atb_py._plugins.cmake_lists import CMakeLists

_TEST_OR_DEMO = re.compile(r"\bmain\s*\(|^\s*TEST(?:_[FP])?\s*\(", re.MULTILINE)


def build(root: Path, files: list[Path], output: Path) -> cache.Dependencies:
    with configs.as_compile_error():
        units, generated = _Tree(root, files).plan()
    return write_library(output, str(root), units, generated, frame.LINK_FLAGS)


class _Tree:
    def __init__(self, root: Path, files: list[Path]) -> None:
        self._root = root
        self._texts = {file: decode(file.read_bytes()) for file in files}
        self._lists = [
            CMakeLists(file, root)
            for file, text in self._texts.items()
            if file.name == "CMakeLists.txt" and re.search(r"^\s*add_(operation|kernel)\b", text, re.M | re.I)
        ]
        if not self._lists:
            raise CompileError(
                f"{root} holds no operator: neither a source with OPS_INFO, as `atb-py new` writes, nor a "
                "CMakeLists.txt with add_operation"
            )

    def plan(self) -> tuple[list[Unit], dict[str, str]]:
        """Return what to compile, and the files to generate."""
        op_list = configs.op_list.parse(self._configs("op_list.yaml", r".*op_list.*\.ya?ml"))
        sections = configs.ops_info.parse(self._configs("atb_ops_info.ini", r".*ops_info.*\.ini"))
        kernels = [kernel for lists in self._lists for kernel in lists.kernels]
        listed = [source for lists in self._lists for operation in lists.operations for source in operation.sources]
        unlisted = self._unlisted_sources({*listed, *(kernel.source for kernel in kernels)})
        added = [configs.agreement.AddedKernel(kernel.operation, kernel.name, kernel.soc) for kernel in kernels]
        configs.agreement.check(op_list, sections, added, listed + unlisted)

        headers = {file: text for file, text in self._texts.items() if file.suffix in folders.HEADER_SUFFIXES}
        edits = shared_files.SharedFiles(self._root, headers, {file: self._texts[file] for file in unlisted})
        generated = {**edits.headers(), "operators.cpp": edits.operator_list() + configs.ops_info.to_cpp(sections)}
        includes = ["-Ishared", *(f"-I{folder}" for folder in self._include_folders(edits.folders()))]
        host = [*frame.host_flags(), *includes]
        units = [Unit("operators.cpp", host), *(Unit(str(source), host) for source in edits.other_sources())]
        enabled = {entry[:3] for entry in op_list.entries if entry.enabled and entry.target == "ascend910b"}
        for lists in self._lists:
            for operation in lists.operations:
                flags = frame.operation_flags(operation.name, _namespace(operation.sources))
                units += [Unit(str(source), [*host, *flags, *lists.flags]) for source in operation.sources]
            for kernel in lists.kernels:
                if (kernel.operation, kernel.name, kernel.soc) in enabled:
                    entry = f"entries/{kernel.name}_entry.cpp"
                    source = configs.text.read_text(kernel.source)
                    generated[entry] = configs.entry.to_cpp(
                        kernel.source.name, source, kernel.function, kernel.name, kernel.kind
                    )
                    own = ["-iquote", str(kernel.source.parent), *(f"-I{folder}" for folder in kernel.include_folders)]
                    flags = [*frame.shared_flags(), *frame.KERNEL_FLAGS, *own, *includes, *lists.flags]
                    units.append(Unit(entry, flags, isolated=True))
        return units, generated

    def _configs(self, usual_name: str, pattern: str) -> list[Path]:
        """Files of the usual kind of name, or else every file of that format."""
        suffixes = (".ini",) if usual_name.endswith(".ini") else (".yaml", ".yml")
        candidates = [
            file for file in self._texts if file.suffix in suffixes and file.name not in ("pytest.ini", "tox.ini")
        ]
        if not candidates:
            raise CompileError(f"{self._root} has no {usual_name}; add one, anywhere in it, with the operator's entry")
        return [file for file in candidates if re.fullmatch(pattern, file.name)] or candidates

    def _unlisted_sources(self, listed: set[Path]) -> list[Path]:
        """The operations, runners and factories, which ATB's own build finds by their folders."""
        found = []
        for file, text in self._texts.items():
            if file.suffix in (".cpp", ".cc", ".cxx") and file not in listed:
                code = configs.text.without_comments(text)
                is_apart = any(file.is_relative_to(lists.folder) for lists in self._lists)
                is_apart |= any(part in ("tests", "example") for part in file.relative_to(self._root).parts)
                is_wanted = not is_apart or re.search(r"\bnamespace\s+atb\b|OperationCreate\b|OpParamToJson", code)
                if is_wanted and not _TEST_OR_DEMO.search(code) and "__aicore__" not in code:
                    found.append(file)
        return found

    def _include_folders(self, more: list[Path]) -> list[Path]:
        """ATB's include roots: each folder called include, and those above an operator's, for "kernels/x/..."."""
        inside = {folder for file in self._texts for folder in file.parents if folder.is_relative_to(self._root)}
        found = sorted(folder for folder in inside if folder.name == "include")
        for lists in self._lists:
            found += [folder for folder in (lists.folder, *lists.folder.parents) if folder in inside]
            found += [lists.folder.parents[1]] if lists.folder.parent.name == "kernels" else []
        return list(dict.fromkeys([*found, *more]))


def _namespace(sources: list[Path]) -> str:
    """The namespace in which the sources register their classes: AsdOps in the tutorial, AtbOps in ops_customize."""
    for source in sources:
        code = configs.text.without_comments(configs.text.read_text(source))
        if "REG_" in code and (opened := re.search(r"\bnamespace\s+(\w+)\s*\{", code)):
            return opened[1]
    return "AtbOps"
