"""Read the parameter structs and enums, with their comments, from the public headers.

This is no C++ parser: it knows the few forms in which those headers declare things, and stops at any other.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

TOKEN = re.compile(
    r"""///<(?P<after>[^\n]*(?:\n\s*///<[^\n]*)*)
      | ///(?P<before>[^\n]*)
      | (?://|\#)[^\n]*
      | inline\s[^{]*\{[^}]*\}
      | class\s+\w+;
      | namespace\s+(?P<namespace>[\w:]+)\s*\{
      | struct\s+(?P<struct>\w+)\s*\{
      | enum\s+(?:class\s+)?(?P<enum>\w+)[^{]*\{(?P<members>[^}]*)\};
      | (?P<close>\};?)
      | (?P<field>\w[^;/]*);
      | (?P<unknown>\S)""",
    re.VERBOSE,
)
FIELD = re.compile(r"(?P<type>.*?[\s*])(?P<name>\w+)(?:\[\d+\])?(?:\s*=\s*(?P<default>.+))?", re.DOTALL)


@dataclass
class Enum:
    path: tuple[str, ...]
    doc: str
    members: dict[str, int]


@dataclass
class Field:
    name: str
    type: str
    default: str | None
    doc: str


@dataclass
class Scope:
    """A namespace or a struct. Paths leave out ``atb``."""

    path: tuple[str, ...]
    doc: str = ""
    enums: list[Enum] = field(default_factory=list)
    structs: list[Scope] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)

    def all_enums(self) -> Iterator[Enum]:
        yield from self.enums
        for struct in self.structs:
            yield from struct.all_enums()


def read_members(text: str) -> dict[str, int]:
    members: dict[str, int] = {}
    value = -1
    for name, given in re.findall(r"(\w+)(?:\s*=\s*(-?\w+))?", re.sub(r"//[^\n]*", "", text)):
        value = members[given] if given in members else int(given, 0) if given else value + 1
        members[name] = value
    return members


def read_header(header: Path, root: Scope) -> None:
    text = header.read_text(encoding="utf-8")
    scopes = [root]
    doc = ""
    for token in TOKEN.finditer(text):
        scope = scopes[-1]
        if token["before"] is not None:
            doc = f"{doc} {token['before'].strip()}".strip()
            continue
        if token["after"] is not None:
            scope.fields[-1].doc = " ".join(token["after"].replace("///<", "").split())
        elif token["namespace"]:
            path = tuple(name for name in token["namespace"].split("::") if name != "atb")
            scopes.append(Scope(scope.path + path, enums=root.enums, structs=root.structs))
        elif token["struct"]:
            scopes.append(Scope((*scope.path, token["struct"]), doc))
            scope.structs.append(scopes[-1])
        elif token["enum"]:
            scope.enums.append(Enum((*scope.path, token["enum"]), doc, read_members(token["members"])))
        elif token["close"]:
            scopes.pop()
        elif token["field"] and (parts := FIELD.fullmatch(token["field"])):
            scope.fields.append(Field(parts["name"], parts["type"].strip(), parts["default"], doc))
        elif token["field"] or token["unknown"]:
            line = text.count("\n", 0, token.start()) + 1
            raise SystemExit(f"{header}:{line}: {Path(__file__).name} cannot read this declaration")
        doc = ""


def read_params(include: Path) -> Scope:
    """Return every operator's parameter struct and the enums that they use, in one scope."""
    root = Scope(())
    acl = (include / "acl/acl_base.h").read_text(encoding="utf-8")
    for name, members in re.findall(r"enum (aclDataType) \{([^}]*)\}", acl):
        root.enums.append(Enum((name,), "The type of a tensor's elements.", read_members(members)))
    for header in [*sorted((include / "atb/params").glob("*.h")), include / "atb/train_op_params.h"]:
        read_header(header, root)
    return root
