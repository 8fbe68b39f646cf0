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
from atb_py import _samples
from atb_py._samples.draw import Sample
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


def _show_input(value: Any) -> str:
    if value is None:
        return "None"
    if isinstance(value, list):
        return f"a list of {len(value)}, each like {_show_input(value[0])}"
    if isinstance(value, atb_py.Tensor):
        return str(value.desc)
    desc = atb_py.TensorDesc(value.shape, value.dtype)
    return f"{desc} = {value.tolist()}" if desc.dtype.startswith("int") and value.size <= 8 else str(desc)


def _show_call(name: str, sample: Sample) -> str:
    operation = atb_py.Operation(name, sample.param)
    rows = [
        ("    in", role.name, _show_input(value)) for role, value in zip(operation.inputs, sample.inputs, strict=True)
    ]
    outputs = zip(operation.outputs, operation.infer_shape(sample.inputs), strict=True)
    rows += [("    out", role.name, str(desc)) for role, desc in outputs]
    return f"  --param '{json.dumps(sample.param)}'\n{format_table(rows)}"


def _two_ranks(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return a collective's parameter for rank 0 of two. Creating the operation does not communicate."""
    fields = {"rank": 0, "rankSize": 2}
    exchange = {"sendCounts": [4, 4], "sdispls": [0, 4], "recvCounts": [4, 4], "rdispls": [0, 4]}
    return fields | exchange if "rdispls" in defaults else fields


def _first_accepted(name: str, params: list[dict[str, Any]]) -> tuple[str, str]:
    """Return words for the first of the parameters that is accepted, and its tensors; or else the last refusal."""
    for param in params:
        try:
            tensors = format_table(list(_tensor_rows(atb_py.Operation(name, param))))
        except atb_py.AtbError as error:
            tensors = f"  Give --param to see them, since the defaults are refused: {error.message}"
        else:
            return f" of --param '{json.dumps(param)}'" if param else "", tensors
    return "", tensors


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
    samples = []
    if param is None:
        samples = [_samples.make_sample(label) for label in _samples.labels() if _samples.operator_of(label) == name]
        others = [_two_ranks(values)] if "rankSize" in values else [sample.param for sample in samples]
        whose, tensors = _first_accepted(name, [{}, *others])
    else:
        operation = atb_py.Operation(name, param)
        values, whose, tensors = operation.param, "", format_table(list(_tensor_rows(operation)))
    print(f"{name}: {_summary(name)}".rstrip(": "))
    print(f"\nParameter:\n{format_table(list(_field_rows(values, _typed_param(name)))) or '  no fields'}")
    print(f"\nTensors{whose}, with a column for each accepted combination:\n{tensors}")
    if samples:
        print("\nCalls that work:", *(_show_call(name, sample) for sample in samples), sep="\n")
