"""Writes an operator into a folder laid out as ATB's ops_customize is, beside any that are there already."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from atb_py._asc.sources import read_with_headers
from atb_py._asc.tokens import decode, encode
from atb_py._backend import sdk_path
from atb_py._errors import CompileError, param_error
from atb_py._plugins import configs, folders, one_file, wrapping
from atb_py._plugins.declarations import declarations

_INI = "customize_ops_configs/customize_ops_info.ini"
_OP_LIST = "configs/op_list.yaml"

# What moves the built-in Addcustom from ATB's own folders and namespaces to those of ops_customize.
_ADDCUSTOM_CHANGES = {
    '"atb/infer_op_params.h"': f'"../../../{wrapping.PARAMS_HEADER}"',
    "infer::": "customize::",
    "AsdOps": wrapping.NAMESPACE,
    "AtbOperationIrCfg": "CustomizeOperationIrCfg",
}


class _Export(NamedTuple):
    stem: str
    files: dict[str, str]
    param: str
    section: configs.ops_info.Section


def export(operator: str, target: Path, *, force: bool = False) -> list[Path]:
    """Return the paths written. A refusal comes before the first of them."""
    is_built_in = operator.lower().removesuffix("operation") == "addcustom" and not _is_one_file(operator)
    exported = _addcustom() if is_built_in else _one_file(folders.locate(operator))
    name = wrapping.snake_case(exported.stem)
    home = target / "ops" / name
    if target.exists() and not target.is_dir():
        raise param_error(f"export: {target} is a file; --to takes a folder")
    if home.exists() and not force:
        raise param_error(f"export: {home} exists; give --force to write over its files")

    operation = f"{exported.stem}Operation"
    entries = {
        wrapping.PARAMS_HEADER: wrapping.fill("params.h", NAME=name.upper(), struct=exported.param.strip("\n")),
        _INI: configs.ops_info.to_ini(exported.section),
        _OP_LIST: f"{operation}:\n    {exported.stem}Kernel:\n        ascend910b: true\n",
    }
    files = {home / path: text for path, text in exported.files.items()}
    for usual, entry in entries.items():
        path = _existing(target, usual)
        files[path] = _with_entry(path, exported.stem, entry)
    _write_all(files, target)
    return list(files)


def _is_one_file(operator: str) -> bool:
    return os.path.exists(operator) and folders.locate(operator).is_file()


def _one_file(source: Path) -> _Export:
    if source.is_dir() or source.suffix == ".so":
        raise CompileError(f"{source} is no one-file operator; export takes what `atb-py new` writes, or addcustom")
    operator = one_file.parse(source, source.read_bytes())
    headers = {os.path.normpath(path): text for path, text in read_with_headers(str(source)).items()}
    base = os.path.commonpath([os.path.dirname(path) for path in headers])
    del headers[str(source)]

    def moved(include: re.Match[str]) -> str:
        path = os.path.normpath(source.parent / include[2])
        return f'{include[1]}"../include/own/{os.path.relpath(path, base)}"' if path in headers else include[0]

    def place(part: str) -> str:
        part = re.sub(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', moved, part, flags=re.MULTILINE)
        return re.sub(r"\n{3,}", "\n\n", part).lstrip("\n")

    files = wrapping.operator_files(operator, place)
    files |= {f"kernel_implement/include/own/{os.path.relpath(path, base)}": text for path, text in headers.items()}
    return _Export(operator.stem, files, operator.param, operator.section)


def _addcustom() -> _Export:
    folder = sdk_path() / "operators" / "addcustom"
    files = {}
    for path in folders.source_files(folder):
        kernel_side = os.path.relpath(folder / "kernel_implement", path.parent)
        changes = _ADDCUSTOM_CHANGES | {
            '"asdops/params/params.h"': f'"{os.path.normpath(f"{kernel_side}/include/addcustom.h")}"',
            '"kernels/addcustom/': '"' if kernel_side == "." else f'"{kernel_side}/',
        }
        text = path.read_text(encoding="utf-8")
        for old, new in changes.items():
            text = text.replace(old, new)
        files[str(path.relative_to(folder))] = text
    header = (sdk_path() / "include/atb/params/elementwise.h").read_text(encoding="utf-8")
    param = next(found for found in declarations(header) if found.name == "atb::infer::AddcustomParam")
    sections = configs.ops_info.parse([folder.parent / "atb_ops_info.ini"])
    section = next(section for section in sections if section.key == "AddcustomOperation")
    return _Export("Addcustom", files, header[param.start : param.end], section)


def _existing(target: Path, usual: str) -> Path:
    """An ops_customize that keeps its ini or its list elsewhere gets the entry there."""
    if (target / usual).exists() or not (target / wrapping.PARAMS_HEADER).exists():
        return target / usual
    elsewhere = [path for path in folders.source_files(target) if path.name == Path(usual).name]
    return elsewhere[0] if len(elsewhere) == 1 else target / usual


def _with_entry(path: Path, stem: str, entry: str) -> str:
    """Return a shared file's text with the entry between two marks, which lets a later export replace it."""
    comment = "//" if path.suffix == ".h" else "#"
    begin, end = f"{comment} Begin {stem}, written by atb-py export\n", f"{comment} End {stem}\n"
    text = decode(path.read_bytes()).rstrip("\n") + "\n" if path.exists() else ""
    before, found, rest = text.partition(begin)
    after = rest.partition(end)[2]
    if found and end not in rest:
        raise param_error(f"export: {path} has '{begin.strip()}' but not '{end.strip()}'; put that line back")
    if re.search(rf"^\s*(?:struct\s+{stem}Param\b|\[{stem}Operation\]|{stem}Operation\s*:)", before + after, re.M):
        raise param_error(f"export: {path} has an entry for {stem} that export did not write; remove it first")
    return "".join([before, "\n" if before and not found else "", begin, entry, end, after])


def _write_all(files: dict[Path, str], target: Path) -> None:
    """Everything is on the disk before the first file is replaced."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=target) as staging:
        for index, (path, text) in enumerate(files.items()):
            Path(staging, str(index)).write_bytes(encode(text))
            path.parent.mkdir(parents=True, exist_ok=True)
        for index, path in enumerate(files):
            shutil.move(Path(staging, str(index)), path)
