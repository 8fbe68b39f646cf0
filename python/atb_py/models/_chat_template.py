"""Turning messages into a prompt's text, in the process of ``_template_worker``."""

from __future__ import annotations

import atexit
import dataclasses
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from atb_py._extras import from_extra
from atb_py.models._settings import CheckpointError

with from_extra("models"):
    from atb_py.models import _template_worker

# The text is limited too, since tokenizing takes far more memory than the text itself.
_EXTRA_CHARACTERS = 1_000_000
_GROWTH = 10


class _Worker:
    """It starts on first use and then stays, since starting takes as long as a thousand renderings."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: bytes) -> tuple[str, str]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = _start_worker()
            process = self._process
            assert process.stdin is not None
            assert process.stdout is not None
            try:
                with suppress(BrokenPipeError):  # Its exit status tells why.
                    process.stdin.write(request)
                    process.stdin.flush()
                if line := process.stdout.readline():
                    verdict, text = json.loads(line)
                    return verdict, text
                status = process.wait()
            except BaseException:
                self.stop()  # After Ctrl-C, the next caller would get this request's answer.
                raise
        if status == -signal.SIGPROF:
            seconds = _template_worker.CPU_SECONDS
            return (
                "failure",
                f"it takes more than {seconds} s of CPU time; correct it, or give a string with chat=False",
            )
        return "failure", f"the process that ran it ended with status {status}"

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()

    def disown(self) -> None:
        """A forked child starts its own. Closing the parent's pipes here could send half a request again."""
        _inherited.append(self._process)
        self._lock, self._process = threading.Lock(), None


def _start_worker() -> subprocess.Popen[bytes]:
    # -S keeps out start-up hooks, which may print. A session of its own keeps out the terminal's Ctrl-C.
    return subprocess.Popen(
        [sys.executable, "-S", _template_worker.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,
    )


_inherited: list[object] = []
_worker = _Worker()
atexit.register(_worker.stop)
os.register_at_fork(after_in_child=_worker.disown)


def _as_data(value: Any) -> Any:
    """Return a copy in built-in types, since the sandbox would let a template call the methods of other objects."""
    if isinstance(value, np.generic):
        value = value.item()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "model_dump"):  # A pydantic model, as the clients of chat services return.
        value = value.model_dump()
    if isinstance(value, Mapping):
        return {_as_data(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_as_data, value))
    if value is None or isinstance(value, (str, int, float)):
        return json.loads(json.dumps(value))  # Drops a subclass, such as an enum.
    return f"<{type(value).__name__}>"


def _as_message(given: Mapping[str, Any]) -> dict[str, Any]:
    message = {key: value for key, value in _as_data(given).items() if value is not None}
    # Templates differ in what they call an assistant's reasoning.
    reasonings = [message[key] for key in ("reasoning_content", "thinking", "reasoning") if key in message]
    if reasonings:
        message.setdefault("thinking", reasonings[0])
        message["reasoning_content"] = reasonings[0]
    return message


def render(source: str, messages: Sequence[Mapping[str, Any]], named_tokens: Mapping[str, str]) -> str:
    """Return the text after which the assistant answers."""
    plain = list(map(_as_message, messages))
    variables = {**named_tokens, "messages": plain, "tools": None, "documents": None, "add_generation_prompt": True}
    longest = _EXTRA_CHARACTERS + _GROWTH * len(repr(plain))
    verdict, text = _worker.ask(pickle.dumps((source, variables, longest)))
    if verdict == "refusal":
        raise ValueError(f"the chat template refuses these messages: {text}")
    if verdict == "failure":
        raise CheckpointError(f"the chat template fails: {text}")
    return text
