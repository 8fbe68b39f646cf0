"""The names in C++ structs and enums. Their types and values are left to the compiler."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from atb_py._asc.tokens import Token, lex, partner, text_at

_NOT_FIELDS = frozenset({"static", "using", "typedef", "friend", "template", "static_assert", "operator"})


class Declaration(NamedTuple):
    name: str
    """With its namespaces and enclosing structs."""
    is_enum: bool
    members: list[str]
    start: int
    close: int
    """The offset of its ``}``."""
    end: int


def declarations(source: str) -> list[Declaration]:
    """Return each definition of a struct or an enum, after those nested in it."""
    return list(_in_scope(lex(source).code, ""))


def describe(declaration: Declaration) -> list[str]:
    """Return the C++ statements that describe it to the JSON layer; see json/describe.h."""
    name, short_name = f"::{declaration.name}", declaration.name.rpartition("::")[2]
    if declaration.is_enum:
        items = ", ".join(f'{{"{item}", static_cast<int64_t>({name}::{item})}}' for item in declaration.members)
        return [f'DescribeEnum<{name}>("{short_name}", {{{items}}});']
    fields = [f'DescribeField("{field}", &{name}::{field});' for field in declaration.members]
    return [f'DescribeStruct<{name}>("{short_name}");', *fields]


def _statements(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Each ends with its ";", or with the "}" of a function or a namespace."""
    start = index = 0
    while index < len(tokens):
        text = tokens[index].text
        if text in ("(", "[", "{"):
            index = partner(tokens, index) or len(tokens)
        is_label = text == ":" and text_at(tokens, index - 1) in ("public", "protected", "private")
        if text == ";" or is_label or (text == "{" and _ends_at_brace(tokens[start:index])):
            yield tokens[start : index + 1]
            start = index + 1
        index += 1


def _ends_at_brace(statement: Sequence[Token]) -> bool:
    words = [token.text for token in statement]
    head = words[: words.index("{")]
    is_function = "operator" in head or ("(" in head and "=" not in head[: head.index("(")] and "alignas" not in head)
    return is_function or "namespace" in head or head == ["extern", '"C"']


def _in_scope(tokens: Sequence[Token], scope: str) -> Iterator[Declaration]:
    for statement in _statements(tokens):
        words = [token.text for token in statement]
        if "{" not in words or (close := partner(statement, brace := words.index("{"))) is None:
            continue
        head, body = words[:brace], statement[brace + 1 : close]
        if head[:1] == ["namespace"]:
            yield from _in_scope(body, "".join([scope, *head[1:], "::"]) if head[1:] else scope)
        elif head[:1] in (["struct"], ["class"], ["enum"]):
            name = head[: head.index(":")][-1] if ":" in head else head[-1]
            if name in ("struct", "class", "enum") or not name.isidentifier():
                continue
            if is_enum := head[0] == "enum":
                members = [item[0].text for item in _split_at_commas(body) if item]
            else:
                yield from _in_scope(body, f"{scope}{name}::")
                members = [field for member in _statements(body) for field in _field_names(member)]
            span = statement[0].start, statement[close].start, statement[-1].end
            yield Declaration(scope + name, is_enum, members, *span)


def _split_at_commas(tokens: Sequence[Token]) -> list[list[Token]]:
    """Brackets are left empty. In a type, so is what stands between < and >."""
    items: list[list[Token]] = [[]]
    index = angles = 0
    while index < len(tokens):
        token = tokens[index]
        if token.text == "<" and all(earlier.text != "=" for earlier in items[-1]):
            angles += 1
        elif token.text == ">" and angles:
            angles -= 1
        elif token.text == "," and not angles:
            items.append([])
        elif not angles:
            items[-1].append(token)
        index = (partner(tokens, index) or len(tokens)) + 1 if token.text in ("(", "[", "{") else index + 1
    return items


def _field_names(statement: Sequence[Token]) -> Iterator[str]:
    words = [token.text for token in statement]
    if words[-1] != ";" or not _NOT_FIELDS.isdisjoint(words):
        return
    if words[0] in ("struct", "class", "enum") and "{" in words:
        statement = statement[(partner(statement, words.index("{")) or 0) + 1 :]
    for item in _split_at_commas(statement[:-1]):
        declarator = item[: next((i for i, token in enumerate(item) if token.text in ("=", "{", ":")), len(item))]
        names = [token.text for token in declarator if token.is_name]
        if any(token.text == "(" for token in declarator):
            return
        yield from names[-1:]
