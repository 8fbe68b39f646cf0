"""C++ text as tokens, before preprocessing."""

import codecs
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<blank> [ \t\f\v]+ | \\[ \t]*\n | //(?:\\\n|[^\n])* | /\*[\s\S]*?(?:\*/|\Z) )
    | (?P<newline> \n )
    | (?:u8|[uUL])?R"(?P<delimiter>[^\s()\\]{0,16})\([\s\S]*?(?:\)(?P=delimiter)"|\Z)
    | "(?:\\[\s\S]|[^"\\\n])*"? | '(?:\\[\s\S]|[^'\\\n])*'?
    | \.?[0-9](?:[eEpP][+-]|'\w|[\w.])*
    | [\w$]+ | :: | -> | \#\# | [\s\S]
    """,
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENERS = {closer: opener for opener, closer in _CLOSERS.items()}


class Token(NamedTuple):
    """``<`` and ``>`` always stand alone, even in a shift."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_name(self) -> bool:
        return self.text.replace("$", "_").isidentifier()


class Macro(NamedTuple):
    name: str
    body: list[Token]


class Lexed(NamedTuple):
    code: list[Token]
    """Everything outside directives."""
    directives: list[list[Token]]
    """Each without its ``#``."""

    def macros(self) -> list[Macro]:
        found = []
        for words in self.directives:
            if len(words) > 2 and words[0].text == "define":
                has_parameters = words[2].text == "(" and words[2].start == words[1].end
                head_end = partner(words, 2) if has_parameters else 1
                if head_end is not None:
                    found.append(Macro(words[1].text, words[head_end + 1 :]))
        return found

    def runs(self) -> list[list[Token]]:
        """The stretches that hold C++: the code, and each macro's body."""
        return [self.code, *(macro.body for macro in self.macros())]


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def decode(data: bytes) -> str:
    """Read a source as editors save it. Bytes that are not UTF-8 survive a later ``encode``."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def lex(text: str) -> Lexed:
    lexed = Lexed([], [])
    current, at_line_start = lexed.code, True
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "newline":
            current, at_line_start = lexed.code, True
        elif match.lastgroup != "blank":
            if at_line_start and match[0] == "#":
                current = []
                lexed.directives.append(current)
            else:
                current.append(Token(match[0], match.start()))
            at_line_start = False
    return lexed


def text_at(tokens: Sequence[Token], index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def partner(tokens: Sequence[Token], index: int) -> int | None:
    """Return the position of the bracket that matches the one at ``index``, whichever way that faces."""
    bracket = tokens[index].text
    other, stop, step = (_CLOSERS[bracket], len(tokens), 1) if bracket in _CLOSERS else (_OPENERS[bracket], -1, -1)
    depth = 0
    for position in range(index, stop, step):
        depth += (tokens[position].text == bracket) - (tokens[position].text == other)
        if depth == 0:
            return position
    return None


def apply(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]])


def line_directive(number: int, path: str) -> str:
    """Return the directive that makes the next line count as line ``number`` of ``path``."""
    escaped = re.sub(r'["\\\x00-\x1f]|[\udc80-\udcff]', lambda match: f"\\{ord(match[0]) & 0xFF:03o}", path)
    return f'#line {number} "{escaped}"\n'
