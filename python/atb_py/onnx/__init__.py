"""Export of ATB operations, graphs and PyTorch models to ONNX."""

try:
    import onnx
    import onnx_ir
    import onnxscript
except ModuleNotFoundError as error:
    message = f"atb_py.onnx needs the package {error.name}; install it with: pip install 'atb_py[onnx]'"
    raise ModuleNotFoundError(message, name=error.name) from None

from atb_py.onnx._errors import ExportError
from atb_py.onnx._export import export

__all__ = ["ExportError", "export"]

del onnx, onnx_ir, onnxscript
