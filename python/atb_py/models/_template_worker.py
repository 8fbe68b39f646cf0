"""The process in which chat templates run. A template comes from the checkpoint's author, so it is not trusted.

Jinja's sandbox limits what a template reaches, but only a process of its own can limit its time and memory: a single
expression, such as ``9 ** 9 ** 9``, cannot be interrupted. This file runs as a script, and so imports no atb_py.

Each request on standard input is a pickle of the arguments of ``_answer``. Each answer is a line of JSON.
"""

from __future__ import annotations

import json
import pickle
import resource
import signal
import sys
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NoReturn

import jinja2.ext
import jinja2.parser
import jinja2.sandbox
import jinja2.utils

CPU_SECONDS = 5
MEMORY_MIB = 512
_LONGEST_ERROR = 2000


class _RefusalError(ValueError):
    """What a template raises on purpose."""


def _refuse(message: str) -> NoReturn:
    raise _RefusalError(message)


def _to_json(
    value: object, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own filter escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


class _GenerationTag(jinja2.ext.Extension):
    """``{% generation %}`` marks the assistant's text for training, and leaves it as it is."""

    tags = {"generation"}  # noqa: RUF012 - Jinja's interface

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        parser.stream.skip()
        return jinja2.nodes.Scope(list(parser.parse_statements(("name:endgeneration",), drop_needle=True)))


class _Namespace(jinja2.utils.Namespace):
    """Python and Jinja look up special attributes outside the sandbox, so a template may not supply any."""

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__") and name != "__class__":
            raise AttributeError(name)
        return super().__getattribute__(name)


def _dict(*items: Any, **named: Any) -> dict[Any, Any]:
    """The class itself would let a template call the methods that the sandbox forbids on its instances."""
    return dict(*items, **named)


_dict.fromkeys = dict.fromkeys  # type: ignore[attr-defined]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, _GenerationTag]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(
        dict=_dict,
        namespace=_Namespace,
        raise_exception=_refuse,
        strftime_now=lambda format: datetime.now().strftime(format),
    )
    return environment


@lru_cache(maxsize=16)
def _compiled(source: str) -> jinja2.Template:
    return _environment().from_string(source)


def _answer(source: str, variables: dict[str, Any], longest: int) -> tuple[str, str]:
    """Return ``text``, ``refusal`` or ``failure``, and its words."""
    try:
        text = _compiled(source).render(variables)
    except _RefusalError as error:
        return "refusal", str(error)[:_LONGEST_ERROR]
    except MemoryError:
        return "failure", f"it needs more than {MEMORY_MIB} MiB of memory; correct it, or give a string with chat=False"
    except Exception as error:  # A template's expressions can raise anything.
        return "failure", f"{type(error).__name__}: {error}"[:_LONGEST_ERROR]
    if len(text) > longest:
        return "failure", (
            f"it writes {len(text)} characters, and these messages allow {longest}; "
            "correct it, or give a string with chat=False"
        )
    return "text", text


def _limit_memory() -> None:
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limit = in_use + MEMORY_MIB * 2**20
    inherited, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    if inherited == resource.RLIM_INFINITY or limit < inherited:
        resource.setrlimit(resource.RLIMIT_AS, (limit, ceiling))


def _serve() -> None:
    _limit_memory()
    # The timer's signal must end this process, whatever its parent had done with it.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        print(json.dumps(_answer(*pickle.load(sys.stdin.buffer))), flush=True)


if __name__ == "__main__":
    _serve()
