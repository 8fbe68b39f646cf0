"""Why a model cannot be exported."""

from __future__ import annotations

from atb_py._errors import AtbError


class ExportError(AtbError, RuntimeError):
    """No ONNX model would compute the same. The text names the operator or tensor, and what would work."""

    __module__ = "atb_py.onnx"

    def __str__(self) -> str:
        return self.message


class UncoveredError(Exception):
    """A built-in translation does not cover the mode that the text names."""


def missing_translation(name: str, arguments: list[str], results: list[str], mode: str = "") -> ExportError:
    return ExportError(
        f"{name} has no ONNX translation{mode and f' for {mode}'}. Give one with "
        f'export(..., translations={{"{name}": lambda {", ".join(arguments)}: ...}}), which calls the operators of '
        f"onnxscript.opset18 and returns {', '.join(results) or 'an empty tuple'}"
    )
