"""Which cores run each kernel.

Attributes such as ``__cube__`` mean nothing to a host compiler, so each kernel's body gets a first statement that
declares its type. That reaches every launch: through a macro, through a pointer or from another file.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .tokens import Edit, Lexed, Token, partner, text_at

# Not LoadData or ASCEND_IS_AIC: vector kernels have methods of that name, and return early on that test.
_CUBE_WORDS = frozenset({"Mmad", "Fixpipe", "LoadData2DParams", "LoadData2dParams", "LoadDataWithTranspose"})
_MATMUL_WORDS = frozenset({"REGIST_MATMUL_OBJ", "MatmulType"})
_VECTOR_WORDS = frozenset({"VECIN", "VECOUT", "VECCALC", "UB", "ASCEND_IS_AIV", "AIV", "GetSubBlockIdx"})
_DECLARED_TYPES = {
    "KERNEL_TYPE_MIX_AIC_1_2": "MixType(1,2)",
    "KERNEL_TYPE_MIX_AIC_1_1": "MixType(1,1)",
    "KERNEL_TYPE_MIX_AIC_1_0": "MixType(1,0)",
    "KERNEL_TYPE_AIC_ONLY": "KernelType::CUBE",
}
_BOUNDARIES = (";", "{", "}")


class Kernel(NamedTuple):
    name: str
    body_start: int
    """The offset just past its ``{``."""
    type: str | None
    """A C++ expression, or None where the default or the body's own macro holds."""
    cores: str
    """``vector``, ``cube`` or ``mix``."""
    workspace: str
    """The parameter that is tagged ``__kfc_workspace__``, or ""."""


class Program:
    """One source with the headers that it includes, and the macros that the command line defines."""

    def __init__(self, files: Iterable[Lexed], defined: Iterable[str] = ()) -> None:
        self._macros: dict[str, list[str]] = defaultdict(list)
        self._mentions: dict[str, set[str]] = defaultdict(set)
        self._defined = set(defined)
        for file in files:
            self._defined.update(text_at(words, 1) for words in file.directives if text_at(words, 0) == "define")
            for name, body in file.macros():
                self._macros[name] += [token.text for token in body]
                self._mentions[name].update(token.text for token in body)
            for name, tokens in _definitions(file.code):
                self._mentions[name].update(token.text for token in tokens)
        # A macro that holds a whole kernel is dealt with where it is defined.
        qualifiers = {name: words for name in self._macros if "{" not in (words := self._expand([name]))}
        self._markers = {"__global__", *(name for name, words in qualifiers.items() if "__global__" in words)}

    def kernels(self, tokens: Sequence[Token]) -> Iterator[Kernel]:
        done = 0
        for index, token in enumerate(tokens):
            if token.text not in self._markers or index < done:
                continue
            first, brace = index, _head_end(tokens, index)
            while first > 0 and tokens[first - 1].text not in _BOUNDARIES:
                first -= 1
            done = brace
            if text_at(tokens, brace) == "{":
                head, whole = tokens[first:brace], tokens[first : partner(tokens, brace)]
                reached = self._reach(token.text for token in whole)
                declared = next((kind for word, kind in _DECLARED_TYPES.items() if word in reached), None)
                kind = self._type([token.text for token in head], reached)
                needed = None if "KERNEL_TASK_TYPE_DEFAULT" in reached else kind
                yield Kernel(
                    _declared_name(head), tokens[brace].end, needed, _cores(declared or kind), _workspace(head)
                )

    def opening_edits(self, tokens: Sequence[Token]) -> Iterator[Edit]:
        for kernel in self.kernels(tokens):
            if kernel.type is not None:
                yield Edit(kernel.body_start, kernel.body_start, f" ATB_PY_KERNEL_TYPE({kernel.type});")
            if kernel.workspace:
                statement = f" ::AscendC::SetSysWorkspace((GM_ADDR){kernel.workspace});"
                yield Edit(kernel.body_start, kernel.body_start, statement)

    def runs_on_a_core(self, head: Sequence[Token]) -> bool:
        """Whether a declaration's head is that of a device function which the compiler cannot run itself."""
        words = self._expand([token.text for token in head])
        return "constexpr" not in words and ("__aicore__" in words or "__global__" in words)

    def _type(self, head: list[str], reached: set[str]) -> str | None:
        words = self._expand(head)
        if "__mix__" in words and ")" in words[(start := words.index("__mix__") + 1) :]:
            return f"MixType{''.join(words[start : words.index(')', start) + 1])}"
        if "__cube__" in words or "__vector__" in words:
            return "KernelType::CUBE" if "__cube__" in words else "KernelType::VECTOR"
        # The vendor's compiler infers the type of an unmarked kernel from the calls that it makes.
        if reached & _MATMUL_WORDS:
            return "MixType(1,0)" if "ASCENDC_CUBE_ONLY" in self._defined else "MixType(1,2)"
        if reached & _CUBE_WORDS:
            return "MixType(1,2)" if reached & _VECTOR_WORDS else "MixType(1,0)"
        return None

    def _expand(self, words: list[str]) -> list[str]:
        """Add the body of every macro that the words lead to."""
        expanded, seen = list(words), set()
        for word in expanded:
            if word in self._macros and word not in seen:
                seen.add(word)
                expanded += self._macros[word]
        return expanded

    def _reach(self, words: Iterable[str]) -> set[str]:
        reached = set(words)
        pending = list(reached)
        while pending:
            new = self._mentions.get(pending.pop(), set()) - reached
            reached |= new
            pending += new
        return reached


def _cores(kind: str | None) -> str:
    if kind in (None, "KernelType::VECTOR", "MixType(0,1)"):
        return "vector"
    return "cube" if kind in ("KernelType::CUBE", "MixType(1,0)") else "mix"


def _workspace(head: Sequence[Token]) -> str:
    parameter = re.search(r"\b__kfc_workspace__ [^,)=]*?(\w+) [,)=]", " ".join(token.text for token in head))
    return parameter[1] if parameter and parameter[1] != "GM_ADDR" else ""


def _head_end(tokens: Sequence[Token], index: int) -> int:
    while index < len(tokens) and tokens[index].text not in _BOUNDARIES:
        index = (partner(tokens, index) or len(tokens)) + 1 if tokens[index].text == "(" else index + 1
    return index


def _declared_name(head: Sequence[Token]) -> str:
    """The alias, class or function that a declaration's head names. A member counts as its class."""
    outer, depth = [], 0
    for token in head:
        depth += token.text == "<"
        if depth == 0:
            outer.append(token)
        depth = max(0, depth - (token.text == ">"))
    for index, token in enumerate(outer):
        if token.text in ("class", "struct", "union", "using"):
            return text_at(outer, index + 1)
        if token.is_name and text_at(outer, index + 1) == "(" and not token.text.startswith("__"):
            return text_at(outer, index - 2) if text_at(outer, index - 1) == "::" else token.text
    return text_at(outer, len(outer) - 1) if text_at(outer, 0) == "typedef" else ""


def _definitions(tokens: Sequence[Token]) -> Iterator[tuple[str, Sequence[Token]]]:
    """Each declaration at namespace scope, with its name."""
    start = 0
    while start < len(tokens):
        end = _head_end(tokens, start)
        head = tokens[start:end]
        opens_scope = any(token.text == "namespace" for token in head) or text_at(head, len(head) - 1) == '"C"'
        if text_at(tokens, end) == "{" and not opens_scope:
            end = partner(tokens, end) or len(tokens)
        if not opens_scope and (name := _declared_name(head)):
            yield name, tokens[start:end]
        start = end + 1
