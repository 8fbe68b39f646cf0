"""What the Ascend build asks of the real torch_npu, once a caller has passed one of its tensors."""

from __future__ import annotations

import sys
from typing import Any

from atb_py._dtypes import FORMAT_CODES, FORMAT_NAMES
from atb_py._errors import dtype_error

# With these labels the bytes lie in the order of the tensor's own shape.
_PLAIN = {"nd", "nchw", "nhwc", "ncdhw", "ndhwc", "nc", "ncl"}


def format_of(tensor: Any) -> str:
    """torch_npu may keep a tensor in a blocked format behind an ordinary shape."""
    if tensor.device.type != "npu":
        return "nd"
    code = int(sys.modules["torch_npu"].get_npu_format(tensor))
    name = FORMAT_NAMES.get(code, str(code))
    if name not in _PLAIN and name != "fractal_nz":
        raise dtype_error(
            f"a tensor of shape {list(tensor.shape)} has torch_npu's format {name}, but ATB takes nd or fractal_nz; "
            "use torch_npu.npu_format_cast(tensor, 2)"
        )
    return "nd" if name in _PLAIN else name


def describe(tensor: Any) -> tuple[int, int]:
    """Return the index of the tensor's NPU, or -1 for any other device, and the code of its format."""
    return tensor.device.index if tensor.device.type == "npu" else -1, FORMAT_CODES[format_of(tensor)]


def current_stream(device: int) -> int:
    """Asking for the handle makes torch_npu empty its own task queue into the stream, so it must not be kept."""
    return int(sys.modules["torch"].npu.current_stream(device).npu_stream)
