"""``kernel<<<blocks, second, stream>>>`` becomes ``ATB_PY_LAUNCH(kernel)(blocks, second, stream)``.

Every token keeps its order and its line, and the argument list is left alone. plugin/asc_launch.h has the macro.
"""

from collections.abc import Iterator, Sequence

from .tokens import Edit, Token, partner, text_at

# What may stand just before a kernel's name without being part of it.
_KEYWORDS = frozenset({"if", "else", "for", "while", "do", "switch", "return", "constexpr", "case", "co_return"})


def launch_edits(tokens: Sequence[Token]) -> Iterator[Edit]:
    """A launch that cannot be read becomes the compiler's error, since it may stand in code that is left out."""
    for index, token in enumerate(tokens):
        if token.text != "<" or not _opens_launch(tokens, index):
            continue
        first, close = _kernel_start(tokens, index), _configuration_end(tokens, index + 3)
        if first is None or close is None:
            problem = "<<< needs a kernel before it" if first is None else "<<< has no >>>"
            advice = "write kernel<<<numBlocks, nullptr, stream>>>(arguments)"
            yield Edit(token.start, token.start, f' _Pragma("GCC error \\"{problem}; {advice}\\"") ')
            continue
        yield Edit(tokens[first].start, tokens[first].start, " ATB_PY_LAUNCH(")
        for offset, (opening, closing) in enumerate([(")", ")"), ("(", ""), ("", "")]):
            yield Edit(tokens[index + offset].start, tokens[index + offset].end, opening)
            yield Edit(tokens[close + offset].start, tokens[close + offset].end, closing)


def _opens_launch(tokens: Sequence[Token], index: int) -> bool:
    """Older formatters write ``<< <``, which C++ has no other use for."""
    before, *after = (text_at(tokens, index + offset) for offset in (-1, 1, 2, 3))
    return (
        after[:2] == ["<", "<"]
        and after[2] != "<"
        and before not in ("<", "operator")
        and tokens[index].end == tokens[index + 1].start
    )


def _kernel_start(tokens: Sequence[Token], end: int) -> int | None:
    """Walk back over a postfix expression, such as ``ns::table<T>::kernels[i]`` or ``(*pointer)``."""

    def ends_operand(index: int) -> bool:
        return index >= 0 and tokens[index].is_name and tokens[index].text not in _KEYWORDS

    start = end
    while True:
        last = text_at(tokens, start - 1)
        if last in (")", "]", ">"):
            opener = _angle_start(tokens, start - 1) if last == ">" else partner(tokens, start - 1)
            if opener is None:
                return None
            start = opener
            if last == ")" and not ends_operand(start - 1) and text_at(tokens, start - 1) not in (">", "]"):
                return start
            continue
        if not ends_operand(start - 1):
            return None
        start -= 2 if text_at(tokens, start - 2) == "template" else 1
        joint = text_at(tokens, start - 1)
        if joint not in ("::", ".", "->", "##"):
            return start
        start -= 1
        if joint == "::" and not ends_operand(start - 1) and text_at(tokens, start - 1) != ">":
            return start


def _angle_start(tokens: Sequence[Token], index: int) -> int | None:
    depth = 0
    while index >= 0 and tokens[index].text not in (";", "(", "[", "{"):
        text = tokens[index].text
        if text in (")", "]", "}"):
            index = partner(tokens, index) or 0
        elif text == ">" and text_at(tokens, index + 1) != "=" and not _is_right_shift(tokens, index):
            depth += 1
        elif text == "<" and _opens_template(tokens, index):
            depth -= 1
            if depth == 0:
                return index
        index -= 1
    return None


def _is_right_shift(tokens: Sequence[Token], index: int) -> bool:
    """Only an operand can follow a shift, and a number never follows template arguments."""
    after = text_at(tokens, index + 1)
    return (text_at(tokens, index + 2) if after == ">" else after)[:1].isdigit()


def _opens_template(tokens: Sequence[Token], index: int) -> bool:
    return index > 0 and tokens[index - 1].is_name and text_at(tokens, index + 1) not in ("<", "=")


def _configuration_end(tokens: Sequence[Token], index: int) -> int | None:
    """Return where ``>>>`` begins. Nested templates end in the same way, and a ``<`` may be a comparison."""
    open_angles, found = 0, None
    while index < len(tokens) and tokens[index].text not in (";", ")", "]", "}"):
        text = tokens[index].text
        if text in ("(", "[", "{"):
            index = partner(tokens, index) or len(tokens)
        elif text == "<":
            if _opens_launch(tokens, index):
                break
            open_angles += _opens_template(tokens, index)
        elif text == ">":
            following = [text_at(tokens, index + offset) for offset in (1, 2, 3)]
            if following[:2] == [">", ">"] and following[2] != ">":
                found = index
                if open_angles == 0:
                    break
            open_angles = max(0, open_angles - 1)
        index += 1
    return found
