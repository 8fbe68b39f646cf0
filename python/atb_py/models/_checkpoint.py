"""The files of a checkpoint, in a folder or on the Hugging Face hub."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import ml_dtypes  # noqa: F401 - teaches NumPy, and so safetensors, the name bfloat16
import numpy as np

from atb_py._extras import from_extra
from atb_py.models._settings import CheckpointError, Settings

if TYPE_CHECKING:
    from numpy.typing import NDArray

_INDEX = "model.safetensors.index.json"
_SINGLE = "model.safetensors"
_ADAPTER = "adapter_config.json"
_SMALL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "*.jinja",
    _ADAPTER,
    _INDEX,
]


def import_extra(name: str) -> Any:
    with from_extra("models"):
        return import_module(name)


def _silent(progress_bar: Any) -> type:
    def init(self: object, *arguments: Any, **options: Any) -> None:
        progress_bar.__init__(self, *arguments, **options | {"disable": True})

    return type("SilentBar", (progress_bar,), {"__init__": init})


def _require_inside(name: str, origin: str) -> None:
    if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
        raise CheckpointError(f"{origin} names {name}, outside the checkpoint's folder; move the file into it")


class Checkpoint:
    """A hub's weights are downloaded only when the first is read, so an unsupported model costs no large download."""

    def __init__(self, source: str | os.PathLike[str], revision: str | None) -> None:
        self.name = os.fspath(source)
        self.folder = Path(source).expanduser().resolve()
        self._is_remote = not self.folder.is_dir()
        if self.folder.is_file():
            raise CheckpointError(f"{self.name} is a file; give the folder that holds config.json")
        if self._is_remote:
            if not isinstance(source, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source):
                raise CheckpointError(f"there is no folder {self.name}")
            with self._hub() as hub:
                # Otherwise a bar shows on every load, even if all is cached.
                options = {"allow_patterns": _SMALL_FILES, "tqdm_class": _silent(import_extra("tqdm").tqdm)}
                self.folder = Path(hub.snapshot_download(self.name, revision=revision, **options)).resolve()
        elif revision is not None:
            raise CheckpointError(f"{self.name} is a folder, which has no revision {revision!r}; leave revision out")
        if self.find(_ADAPTER):
            raise CheckpointError(
                f"{self.name} has an {_ADAPTER}, and adapters are not supported; "
                "merge it into the weights with peft's merge_and_unload(), and save the result in a new folder"
            )

    @contextmanager
    def _hub(self) -> Iterator[Any]:
        hub = import_extra("huggingface_hub")
        try:
            yield hub
        except Exception as error:  # The hub's client raises those of its HTTP library too.
            raise CheckpointError(f"{self.name} is no folder, and the hub does not give it: {error}") from error

    def find(self, name: str) -> Path | None:
        """Return the path of a file of the checkpoint, or None if it has none of that name."""
        path = self.folder / name
        if not os.path.lexists(path):
            return None
        target = Path(os.path.realpath(path))
        # The hub's cache links each file to blobs/HASH, or on to blobs/PREFIX/HASH.
        is_cached = self._is_remote or "blobs" in target.parts[-3:-1]
        if not is_cached and not target.is_relative_to(self.folder):
            raise CheckpointError(f"{path} leads out of the checkpoint's folder; copy or hard-link the file into it")
        if not target.is_file():
            raise CheckpointError(f"{path} is a broken link or no regular file; fetch it again")
        return path

    def read_text(self, name: str, encoding: str = "utf-8-sig") -> str | None:
        try:
            path = self.find(name)
            return None if path is None else path.read_text(encoding=encoding)
        except (OSError, UnicodeError) as error:
            raise CheckpointError(f"cannot read {self.folder / name}: {error}") from error

    def read_settings(self, name: str, *, required: bool = False) -> Settings:
        text = self.read_text(name)
        if text is None and required:
            raise CheckpointError(f"{self.name} has no {name}")
        try:
            value = {} if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise CheckpointError(f"{self.folder / name} is truncated or damaged: {error}") from error
        if not isinstance(value, dict):
            raise CheckpointError(f"{self.folder / name} must hold a JSON object")
        return Settings(name, value)

    def _download(self, name: str) -> None:
        """Fetch a large file, if the checkpoint is on the hub."""
        if self._is_remote and not self.find(name):
            with self._hub() as hub:  # The folder is named after the commit that the config came from.
                hub.hf_hub_download(self.name, name, revision=self.folder.name)

    def _weight_files(self) -> list[str]:
        """The file that config.json names, else the single file, else the shards: saving anew leaves an old index."""
        config = self.read_settings("config.json")
        name = config.text("transformers_weights")
        if name:
            _require_inside(name, "config.json: transformers_weights")
            if not name.endswith((".safetensors", ".safetensors.index.json")):
                raise config.error("transformers_weights", "it must name a safetensors file or an index of them")
        else:
            name = _INDEX if self.find(_INDEX) and not self._has_single_file() else _SINGLE
        if name.endswith(".safetensors"):
            return [name]
        self._download(name)
        index = self.read_settings(name, required=True)
        shards = index.section("weight_map").values()
        if not shards or not all(isinstance(shard, str) for shard in shards):
            raise index.error("weight_map", "it must give each weight's file name")
        for shard in shards:
            _require_inside(shard, f"{name}: weight_map")
        return sorted(set(shards))

    def _has_single_file(self) -> bool:
        try:
            self._download(_SINGLE)
        except CheckpointError as error:
            # The hub lacks it, or is out of reach, in which case only cached shards will load.
            if not isinstance(error.__cause__, import_extra("huggingface_hub.errors").EntryNotFoundError):
                raise
        return self.find(_SINGLE) is not None

    @contextmanager
    def _open(self, name: str) -> Iterator[Any]:
        safetensors = import_extra("safetensors")
        path = self.find(name)
        if path is None:
            raise CheckpointError(f"{self.name} lacks {name}; the weights must be in the safetensors format")
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                yield file
        except (safetensors.SafetensorError, OSError) as error:
            raise CheckpointError(f"{path} is truncated or damaged ({error}); fetch it again") from error

    @cached_property
    def files(self) -> dict[str, str]:
        """The file of each weight. Every header is read here, so damage shows before anything is loaded."""
        files: dict[str, str] = {}
        for name in self._weight_files():
            self._download(name)
            with self._open(name) as file:
                files |= dict.fromkeys(file.keys(), name)
        return files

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
