"""One call of an operation on ``npu`` tensors, under the rules that the vendor's Python packages share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import torch

import atb_py
from atb_py._arrays import reach_npu
from atb_py._dtypes import FORMAT_NAMES
from atb_py._errors import memory_layout_error
from atb_py.torch._formats import get_npu_format

NZ_ROWS = 16


@contextmanager
def runtime_errors() -> Iterator[None]:
    """Make every AtbError a RuntimeError too, since that is what the vendor's packages raise."""
    try:
        yield
    except atb_py.AtbError as error:
        if isinstance(error, RuntimeError):
            raise
        raise atb_py.ExecutionError(error.message, error.status) from None


def is_nz(tensor: torch.Tensor) -> bool:
    return _format_of(tensor) == "fractal_nz"


def _format_of(tensor: torch.Tensor) -> str:
    name = FORMAT_NAMES[get_npu_format(tensor)] if not tensor.is_cpu and tensor.numel() > 0 else "nd"
    return "nd" if name == "nchw" else name


def _in_nz_order(tensor: torch.Tensor) -> torch.Tensor:
    """Return the bytes that torch_npu would hold: the tensor itself if its shape is already NZ's, as a cache's is."""
    rows, columns = (1, 1, *tensor.shape)[-2:]
    block = 32 if tensor.element_size() == 1 else 16
    if columns == block and rows % NZ_ROWS == 0:
        return tensor
    padded = torch.nn.functional.pad(tensor.detach().view(-1, rows, columns), (0, -columns % block, 0, -rows % NZ_ROWS))
    return padded.view(*padded.shape[:2], -1, block).transpose(1, 2).contiguous()


class Call(NamedTuple):
    """An operation with its tensors. An output that is None, or left out, is allocated, unless it is an input."""

    operation: atb_py.Operation
    inputs: Sequence[torch.Tensor | None]
    outputs: Sequence[torch.Tensor | None] = ()

    def run(self) -> list[torch.Tensor]:
        """Return the outputs, when they are ready."""
        with self._on_device():
            inputs, outputs, results = self._bind()
            self.operation(*inputs, out=outputs or None)
        return results

    def workspace(self) -> torch.Tensor:
        """Return a tensor of as many bytes as Setup asks for."""
        with self._on_device():
            inputs, outputs, _ = self._bind()
            size = self.operation.setup(atb_py.VariantPack(inputs, outputs), atb_py.Context())
            return torch.empty(size, dtype=torch.uint8, device="npu")

    def _on_device(self) -> AbstractContextManager[Any]:
        indices = (tensor.get_device() for tensor in self.inputs if tensor is not None and not tensor.is_cpu)
        return torch.accelerator.device_index(next(indices, None))

    def _bind(self) -> tuple[list[Any], list[Any], list[torch.Tensor]]:
        """Return the operation's inputs and outputs, and the outputs as the caller sees them."""
        operation = self.operation
        operation._program.check_input_count(len(self.inputs))
        inputs = [self._argument(*pair, "input") for pair in zip(self.inputs, operation.inputs, strict=True)]
        outputs, results, descs = [], [], None
        for index, role in enumerate(operation.outputs):
            result = self.outputs[index] if index < len(self.outputs) else None
            if result is None and role.in_place_of is not None:
                result = self.inputs[role.in_place_of]
            if result is None:
                descs = descs or operation.infer_shape(inputs)
                shape, dtype, _ = descs[index]
                result = torch.empty(shape or (0,), dtype=getattr(torch, dtype, None), device="npu")
            results.append(result)
            outputs.append(self._argument(result, role, "output"))
        return inputs, outputs, results

    def _argument(self, tensor: torch.Tensor | None, role: atb_py.TensorRole, side: str) -> Any:
        if tensor is None or (role.optional and tensor.numel() == 0):
            return None
        label = f"{self.operation.name}: {side} {role.name}"
        is_written = side == "output" or role.written
        if tensor.is_cpu == role.on_device and not role.as_list:
            where, place = ("on the device", "npu") if role.on_device else ("on the host", "cpu")
            raise memory_layout_error(f"{label} is on {tensor.device}, but ATB reads it {where}; use .{place}()")
        if is_written and not tensor.is_contiguous():
            raise memory_layout_error(f"{label} is written, so it must be contiguous")
        memory, format = tensor.contiguous(), _format_of(tensor)
        if format == "nd":
            return memory
        # Our npu device keeps elements in ND order, whatever the label. ATB gets the same shape over rearranged bytes.
        memory = _in_nz_order(memory) if format == "fractal_nz" else memory
        if is_written and memory is not tensor:
            raise memory_layout_error(
                f"{label} is an NZ tensor of shape {list(tensor.shape)}; one that is written needs NZ's own shape, "
                "which ends in a multiple of 16 and then 16, or 32 for int8"
            )
        desc = atb_py.TensorDesc(tensor.shape, tensor.dtype, format)
        return atb_py.Tensor._from_pointer(memory.data_ptr(), desc, memory, reach_npu(tensor))
