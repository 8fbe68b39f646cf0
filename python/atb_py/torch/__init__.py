"""ATB's operators as ``torch.ops.atb_py.*``, an ``npu`` device, and single-file Ascend C extensions."""

try:
    import torch
    import yaml
except ModuleNotFoundError as error:
    message = f"atb_py.torch needs the package {error.name}; install it with: pip install 'atb_py[torch]'"
    raise ModuleNotFoundError(message, name=error.name) from None

if torch.__version__ < "2.13.0.dev0":
    raise ImportError(f"atb_py.torch needs PyTorch 2.13 or newer, found {torch.__version__}; run: pip install -U torch")

from atb_py.torch._device import enable_npu
from atb_py.torch._extensions import load_extension
from atb_py.torch._registry import register, register_table

__all__ = ["enable_npu", "load_extension", "register"]

register_table()
del register_table, torch, yaml
