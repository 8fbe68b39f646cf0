"""op_list.yaml: which kernels each operator has, and for which targets they are built."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .text import Line, read_lines, suggestion

TARGETS = ("ascend910b", "ascend910", "ascend310p", "ascend310b", "host")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Entry(NamedTuple):
    operation: str
    kernel: str
    target: str
    enabled: bool
    line: Line


class OpList(NamedTuple):
    operations: dict[str, Line]
    entries: list[Entry]


@dataclass
class _Node:
    line: Line
    value: str = ""
    children: dict[str, "_Node"] = field(default_factory=dict)

    def add(self, key: str, line: Line) -> "_Node":
        if self.value:
            raise line.error(f"{key} is indented under line {self.line.number}, which has a value of its own")
        if key in self.children:
            raise line.error(f"{key} is listed twice; line {self.children[key].line.number} has it too")
        return self.children.setdefault(key, _Node(line))


def parse(paths: Iterable[Path]) -> OpList:
    """Read YAML's nested mappings, in block style or with braces."""
    root = _Node(Line(Path(), 0, ""))
    for path in paths:
        _read_into(root, path)
    return OpList({name: node.line for name, node in root.children.items()}, list(_entries(root)))


class _Token(NamedTuple):
    text: str
    line: Line


def _statements(path: Path) -> Iterator[deque[_Token]]:
    """The tokens of each line, with those of the following lines while a brace is open."""
    tokens: deque[_Token] = deque()
    open_braces = 0
    for line in read_lines([path]):
        if line.text not in ("---", "...") and not line.text.startswith("%YAML"):
            words = re.findall(r"[{}:,]|[^\s{}:,]+", line.text)
            tokens += (_Token(re.sub(r"""^(["'])(\w.*)\1$""", r"\2", word), line) for word in words)
            open_braces += words.count("{") - words.count("}")
            if open_braces <= 0:
                yield tokens
                tokens, open_braces = deque(), 0
    if tokens:
        raise tokens[0].line.error("a '{' on this line is not closed")


def _read_into(root: _Node, path: Path) -> None:
    ancestors = [(-1, root)]
    child_indent: dict[int, int] = {}
    uses_tabs: set[bool] = set()
    for tokens in _statements(path):
        line = tokens[0].line
        indent = len(line.text) - len(line.text.lstrip())
        uses_tabs.update(character == "\t" for character in line.text[:indent])
        if len(uses_tabs) > 1:
            raise line.error("the file is indented with both tabs and spaces, so its levels are unclear; use spaces")
        while ancestors[-1][0] >= indent:
            ancestors.pop()
        parent = ancestors[-1][1]
        if child_indent.setdefault(id(parent), indent) != indent:
            raise line.error("this line is not indented as the others of its level are")
        if tokens[0].text == "{":
            _read_braces(parent, tokens, depth=0)
        else:
            ancestors.append((indent, _read_pair(parent, tokens, depth=0)))
        if tokens:
            raise tokens[0].line.error(f"unexpected '{tokens[0].text}'")


def _read_pair(parent: _Node, tokens: deque[_Token], depth: int) -> _Node:
    """Consume `key: value` from the front of tokens."""
    key = tokens.popleft()
    if not tokens or tokens.popleft().text != ":" or key.text in "{}:," or depth > 3:
        raise key.line.error("expected 'Name:', as in 'XOperation:', 'XKernel:' or 'ascend910b: true'")
    node = parent.add(key.text, key.line)
    if tokens and tokens[0].text == "{":
        _read_braces(node, tokens, depth)
    elif tokens and tokens[0].text not in "}:,":
        node.value = tokens.popleft().text
    return node


def _read_braces(node: _Node, tokens: deque[_Token], depth: int) -> None:
    """Consume `{pair, pair}`, whose closing brace _statements has seen."""
    separator = tokens.popleft()
    while separator.text != "}":
        if tokens[0].text != "}":
            _read_pair(node, tokens, depth + 1)
        separator = tokens.popleft()
        if separator.text not in (",", "}"):
            raise separator.line.error(f"unexpected '{separator.text}'; separate the entries with commas")


def _entries(root: _Node) -> Iterator[Entry]:
    for operation, operation_node in root.children.items():
        _require_name(operation, "Operation", operation_node)
        if not operation_node.children and operation_node.value != "host-only":
            raise operation_node.line.error(f"{operation} needs its kernels indented below it, or the value host-only")
        for kernel, kernel_node in operation_node.children.items():
            _require_name(kernel, "Kernel", kernel_node)
            if not kernel_node.children:
                raise kernel_node.line.error(f"{kernel} needs a target below it, such as 'ascend910b: true'")
            for target, node in kernel_node.children.items():
                if target not in TARGETS:
                    raise node.line.error(f"unknown target '{target}'; {suggestion(target, TARGETS)}")
                if node.value.lower() not in _BOOLEANS:
                    raise node.line.error(f"{target} is '{node.value}'; use true or false")
                yield Entry(operation, kernel, target, _BOOLEANS[node.value.lower()], node.line)


def _require_name(name: str, suffix: str, node: _Node) -> None:
    if not re.fullmatch(rf"[A-Za-z_]\w*{suffix}", name, re.ASCII):
        raise node.line.error(f"'{name}' must be a C++ name that ends in {suffix}")


def to_cpp(op_list: OpList) -> str:
    """The definitions of ModuleRegistry and FindHostKernel."""
    entries = [entry for entry in op_list.entries if entry.target == "host" and entry.enabled]
    return "\n".join(
        [
            '#include "mki/bin_handle.h"',
            '#include "mki/host_kernel.h"',
            "Mki::Registry &Mki::ModuleRegistry() { static Registry *registry = NewRegistry(); return *registry; }",
            "namespace atb::kernels {",
            *(f"extern const Mki::HostKernel {kernel};" for kernel in sorted({entry.kernel for entry in entries})),
            "}",
            "const Mki::HostKernel *Mki::FindHostKernel(std::string_view operation, std::string_view kernel)",
            "{",
            "    static const struct { std::string_view operation, kernel; const HostKernel *code; } ROWS[] = {",
            *(f'        {{"{e.operation}", "{e.kernel}", &atb::kernels::{e.kernel}}},' for e in entries),
            "        {}};",
            "    for (const auto &row : ROWS) {",
            "        if (row.kernel == kernel && row.operation == operation) return row.code;",
            "    }",
            "    return nullptr;",
            "}\n",
        ]
    )
