"""Code that differs between cube and vector cores.

The vendor compiles a source once for each kind of core, with ``__DAV_C220_CUBE__`` or ``__DAV_C220_VEC__`` defined.
Here one compilation defines both, so the tests of these macros are rewritten to the same effect.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from .tokens import Edit, Lexed, Token, apply, lex, partner, text_at

_MACROS = {"cube": "__DAV_C220_CUBE__", "vector": "__DAV_C220_VEC__"}
_OPPOSITE = {"cube": "vector", "vector": "cube"}
_PLAIN_TEST = re.compile(r"(ifn?def|(?:el)?if)(!?)(?:defined)?\(?__DAV_C220_(CUBE|VEC)__\)?")
_OPENING = ("if", "ifdef", "ifndef")
_CONTINUING = ("elif", "else", "endif")


def constexpr_edits(tokens: Sequence[Token]) -> Iterator[Edit]:
    """``g_coreType`` is a constant on the device, but here a variable."""
    for index, token in enumerate(tokens):
        if token.text == "constexpr" and (text_at(tokens, index - 1), text_at(tokens, index + 1)) == ("if", "("):
            condition = tokens[index : partner(tokens, index + 1) or index]
            if any(word.text == "g_coreType" for word in condition):
                yield Edit(token.start, token.end, " " * len(token.text))


def specialised(text: str, cores: str, is_device_code: Callable[[Sequence[Token]], bool]) -> str:
    """Return the text for a unit whose kernels run on ``cores``: ``vector``, ``cube`` or ``mix``.

    In a mixed unit a function gets a body for each kind of core, and outside functions both kinds' code is kept.
    """
    if not any(macro in text for macro in _MACROS.values()):
        return text
    file = lex(text)
    if cores != "mix":
        return apply(text, _hidden(file, _OPPOSITE[cores]))
    bodies = list(_bodies_with_tests(file, is_device_code))
    shared = [edit for edit in _both_branches(text, file) if not any(a <= edit.start < b for a, b in bodies)]
    # A doubled body adds lines, and the #line within it counts for nothing where a conditional skips it.
    renumbering = list(_renumbering(text, file)) if bodies else []
    edits = shared + [edit for edit in renumbering if not any(a <= edit.start < b for a, b in bodies)]
    for start, end in bodies:
        cube, vector = (
            apply(text[:end], (edit for edit in (*_hidden(file, other), *renumbering) if start <= edit.start < end))
            for other in ("vector", "cube")
        )
        line = text.count("\n", 0, start) + 1
        edits.append(
            Edit(start, end, f" if ASCEND_IS_AIC {{{cube[start:]}}} else {{\n#line {line}\n{vector[start:]}}}")
        )
    return apply(text, edits)


def _tests(file: Lexed) -> Iterator[Token]:
    for words in file.directives:
        if text_at(words, 0) in (*_OPENING, "elif"):
            yield from (word for word in words if word.text in _MACROS.values())


def _hidden(file: Lexed, cores: str) -> Iterator[Edit]:
    """Make the macro of ``cores`` look undefined."""
    return (Edit(word.start, word.end, "ATB_PY_OTHER_CORE") for word in _tests(file) if word.text == _MACROS[cores])


def _bodies_with_tests(file: Lexed, is_device_code: Callable[[Sequence[Token]], bool]) -> Iterator[tuple[int, int]]:
    """The offsets just inside the braces of each outermost device function that tests a macro."""
    tests, code = [word.start for word in _tests(file)], file.code
    index = first = 0
    while index < len(code):
        if code[index].text == "(":
            index = partner(code, index) or index
        elif code[index].text in (";", "{", "}"):
            head = code[first:index]
            if code[index].text == "{" and is_device_code(head) and (close := partner(code, index)):
                start, end = code[index].end, code[close].start
                if any(start <= test < end for test in tests) and _is_whole(file, start, end):
                    yield start, end
                index = close
            first = index + 1
        index += 1


def _is_whole(file: Lexed, start: int, end: int) -> bool:
    """Whether every conditional that has a directive in this stretch lies within it."""
    depth = 0
    for words in file.directives:
        if words and start <= words[0].start < end:
            if depth == 0 and words[0].text in _CONTINUING:
                return False
            depth += (words[0].text in _OPENING) - (words[0].text == "endif")
    return depth == 0


def _cores_passing(words: Sequence[Token]) -> str | None:
    """The one kind of core that takes a branch, if its test is of one macro and nothing else."""
    test = _PLAIN_TEST.fullmatch("".join(word.text for word in words))
    if test is None:
        return None
    cores = "cube" if test[3] == "CUBE" else "vector"
    return _OPPOSITE[cores] if test[1] == "ifndef" or test[2] else cores


def _both_branches(text: str, file: Lexed) -> Iterator[Edit]:
    """Make a branch for one kind of core unconditional, and join the other kind's branch to it."""

    def replaced(words: Sequence[Token], new: str) -> Edit:
        start, end = words[0].start, words[-1].end
        return Edit(start, end, new + "\n" * text.count("\n", start, end))

    taken: list[str | None] = []
    for words in filter(None, file.directives):
        keyword, cores = words[0].text, _cores_passing(words)
        if keyword in _OPENING:
            taken.append(cores)
            yield from [replaced(words, "if 1")] if cores else []
        elif keyword in _CONTINUING and taken:
            first = taken.pop()
            taken += [None] if keyword != "endif" else []
            if first and (keyword == "else" or cores == _OPPOSITE[first]):
                yield replaced(words, "")


def _renumbering(text: str, file: Lexed) -> Iterator[Edit]:
    for words in file.directives:
        if text_at(words, 0) in _CONTINUING:
            end = words[-1].end
            line = text.count("\n", 0, end) + 1
            yield Edit(end, end, f"\n#line {line}\n")
