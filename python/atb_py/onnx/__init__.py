"""Export of ATB operations, graphs and PyTorch models to ONNX."""

from atb_py import _extras

with _extras.from_extra("onnx"):
    import onnx
    import onnx_ir
    import onnxscript

from atb_py.onnx._errors import ExportError
from atb_py.onnx._export import export
from atb_py.onnx._save import save

__all__ = ["ExportError", "export", "save"]

del onnx, onnx_ir, onnxscript
