"""List the operators, or show one's parameter and tensors."""

import argparse
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import atb_py
from atb_py._table import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="such as AddcustomOperation, or Addcustom")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--param", metavar="JSON", help="check this parameter, and show the tensors that it selects")
    source.add_argument("--param-file", metavar="FILE", type=Path, help="the same, from a file")


def _typed_param(name: str) -> Any:
    kind = getattr(atb_py.params, name.removesuffix("Operation") + "Param", None)
    return kind and kind()


def _summary(name: str) -> str:
    typed = _typed_param(name)
    return (inspect.getdoc(typed) or "").partition("\n")[0] if typed else ""


def _field_rows(values: Mapping[str, Any], typed: Any, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    notes = dict(re.findall(r"^ +(\w+): (.*)", (typed and inspect.getdoc(typed)) or "", re.MULTILINE))
    for key, value in values.items():
        default = getattr(typed, key, None)
        if isinstance(value, dict):
            yield from _field_rows(value, default, f"{prefix}{key}.")
            continue
        has_choices = isinstance(default, Enum) and type(default).__name__ != "AclDataType"
        choices = (
            f" One of {', '.join(type(default).__members__)}." if isinstance(default, Enum) and has_choices else ""
        )
        yield f"  {prefix}{key}", json.dumps(value), (notes.get(key, "") + choices).strip()


def _tensor_rows(operation: atb_py.Operation) -> Iterator[tuple[str, ...]]:
    columns = max((len(role.dtypes) for role in operation.inputs + operation.outputs), default=0)
    for side, roles in (("in", operation.inputs), ("out", operation.outputs)):
        for role in roles:
            flags = {"optional": role.optional, "on the host": role.on_host, "written": role.written}
            notes = [note for note, holds in flags.items() if holds]
            if role.in_place_of is not None:
                notes.append(f"is {operation.inputs[role.in_place_of].name}")
            kinds = [d if f == "nd" else f"{d}/{f}" for d, f in zip(role.dtypes, role.formats, strict=True)]
            yield f"  {side}", role.name + (f" ({', '.join(notes)})" if notes else ""), *(kinds or [""] * columns)


def run(arguments: argparse.Namespace) -> None:
    names = atb_py.operators()
    param = arguments.param_file.read_bytes() if arguments.param_file else arguments.param
    if arguments.name is None:
        if param is not None:
            raise ValueError("a parameter needs the NAME of its operator")
        print(format_table([(name, _summary(name)) for name in names]))
        return
    name = f"{arguments.name}Operation" if f"{arguments.name}Operation" in names else arguments.name
    values = atb_py.default_param(name)
    try:
        operation = atb_py.Operation(name, param)
    except atb_py.AtbError as error:
        if param is not None:
            raise
        tensors = f"  Give --param to see them, since the defaults are refused: {error.message}"
    else:
        values, tensors = operation.param, format_table(list(_tensor_rows(operation)))
    print(f"{name}: {_summary(name)}".rstrip(": "))
    print(f"\nParameter:\n{format_table(list(_field_rows(values, _typed_param(name)))) or '  no fields'}")
    print(f"\nTensors, with a column for each accepted combination:\n{tensors}")
