"""The files of a checkpoint, in a folder or on the Hugging Face hub."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ml_dtypes  # noqa: F401 - teaches NumPy, and so safetensors, the name bfloat16
import numpy as np

from atb_py._extras import from_extra
from atb_py.models._config import CheckpointError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_INDEX = "model.safetensors.index.json"
_SINGLE = "model.safetensors"
_SMALL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "*.jinja",
    _INDEX,
]


def import_extra(name: str) -> Any:
    with from_extra("models"):
        return import_module(name)


def _silent(progress_bar: Any) -> type:
    def init(self: object, *arguments: Any, **options: Any) -> None:
        progress_bar.__init__(self, *arguments, **options | {"disable": True})

    return type("SilentBar", (progress_bar,), {"__init__": init})


class Checkpoint:
    """A hub's weights are downloaded only when the first is read, so an unsupported model costs no large download."""

    def __init__(self, source: str | os.PathLike[str], revision: str | None) -> None:
        self.name = os.fspath(source)
        self.folder = Path(source).expanduser()
        self._is_remote = not self.folder.is_dir()
        self._files: dict[str, Path] | None = None
        if self.folder.is_file():
            raise CheckpointError(f"{self.name} is a file; give the folder that holds config.json")
        if self._is_remote:
            if not isinstance(source, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source):
                raise CheckpointError(f"there is no folder {self.name}")
            with self._hub() as hub:
                # Otherwise a bar shows on every load, even if all is cached.
                options = {"allow_patterns": _SMALL_FILES, "tqdm_class": _silent(import_extra("tqdm").tqdm)}
                self.folder = Path(hub.snapshot_download(self.name, revision=revision, **options))

    @contextmanager
    def _hub(self) -> Iterator[Any]:
        hub = import_extra("huggingface_hub")
        try:
            yield hub
        except Exception as error:  # The hub's client raises those of its HTTP library too.
            raise CheckpointError(f"{self.name} is no folder, and the hub does not give it: {error}") from error

    def read_text(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_text(encoding="utf-8-sig")
        except FileNotFoundError:
            return None
        except (OSError, UnicodeError) as error:
            raise CheckpointError(f"cannot read {self.folder / name}: {error}") from error

    def read_json(self, name: str, *, required: bool = False) -> dict[str, Any]:
        text = self.read_text(name)
        if text is None and required:
            raise CheckpointError(f"{self.name} has no {name}")
        try:
            value = {} if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise CheckpointError(f"{self.folder / name} is truncated or damaged: {error}") from error
        if not isinstance(value, dict):
            raise CheckpointError(f"{self.folder / name} must hold a JSON object")
        return value

    @contextmanager
    def _open(self, path: Path) -> Iterator[Any]:
        safetensors = import_extra("safetensors")
        if not path.is_file():
            raise CheckpointError(f"{self.name} lacks {path.name}; the weights must be in the safetensors format")
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                yield file
        except (safetensors.SafetensorError, OSError) as error:
            raise CheckpointError(f"{path} is truncated or damaged ({error}); fetch it again") from error

    @property
    def files(self) -> dict[str, Path]:
        """The file of each weight. Every header is read here, so damage shows before anything is loaded."""
        if self._files is None:
            index = self.read_json(_INDEX).get("weight_map", {"": _SINGLE})
            if not isinstance(index, dict) or not all(isinstance(name, str) for name in index.values()):
                raise CheckpointError(f"{self.folder / _INDEX}: weight_map must give each weight's file name")
            files: dict[str, Path] = {}
            for name in sorted(set(index.values())):
                if self._is_remote:
                    with self._hub() as hub:  # The folder is named after the commit that the config came from.
                        hub.hf_hub_download(self.name, name, revision=self.folder.name)
                with self._open(self.folder / name) as file:
                    files |= dict.fromkeys(file.keys(), self.folder / name)
            self._files = files
        return self._files

    def read(self, name: str, shape: tuple[int, ...], *part: slice) -> NDArray[Any]:
        """Return a weight, or only a part of it."""
        if name not in self.files:
            raise CheckpointError(f"{self.name} lacks the weight {name}")
        # Opened anew each time, since a mapping's pages count as the process's memory until it is closed.
        with self._open(self.files[name]) as file:
            weight = file.get_slice(name)
            if tuple(weight.get_shape()) != shape:
                raise CheckpointError(f"{name} has shape {weight.get_shape()}, but config.json implies {list(shape)}")
            if weight.get_dtype() not in ("BF16", "F16", "F32", "F64"):
                raise CheckpointError(f"{name} is {weight.get_dtype()}; use float32, bfloat16 or float16 weights")
            return np.asarray(weight[part] if part else file.get_tensor(name))
