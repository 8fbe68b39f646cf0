"""Writing a model to disk, all or nothing."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

import onnx
import onnx_ir as ir

from atb_py._errors import param_error

_MOST_BYTES_IN_ONE_FILE = 2**31 - 2**27  # Of weights. Protobuf ends at 2 GiB, and the nodes need room too.


def save(model: onnx.ModelProto, path: str | os.PathLike[str], *, external_data: bool = False) -> None:
    """Write the model to a file. If that fails, an earlier model of that name stays whole, with its weights.

    Args:
        model: What ``export`` returned. It is not changed.
        path: The file, in a folder that exists.
        external_data: Put the weights into ``<path>.<digest>.data``. A model near or above 2 GiB always does.
    """
    if not isinstance(model, onnx.ModelProto):
        raise param_error(f"save: the model is of type {type(model).__name__}; use what export returns")
    target, content = Path(path).resolve(), ir.from_proto(model)
    weights = [x.const_value for graph in content.graphs() for x in graph.initializers.values() if x.const_value]
    data_name = None
    if external_data or sum(tensor.nbytes for tensor in weights) > _MOST_BYTES_IN_ONE_FILE:
        # Two files cannot be replaced at once, so other weights get another name.
        digest = hashlib.sha256()
        for tensor in weights:
            digest.update(hashlib.sha256(tensor.tobytes()).digest())
        data_name = f"{target.name}.{digest.hexdigest()[:16]}.data"

    with tempfile.TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
        ir.save(content, Path(folder, target.name), format="protobuf", external_data=data_name)
        for staged in sorted(Path(folder).iterdir(), key=lambda file: file.name == target.name):
            with staged.open("rb") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, staged)
            staged.replace(target.with_name(staged.name))
