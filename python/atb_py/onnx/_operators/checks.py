"""What the translations require of their inputs. A keyword is the name of an input, and an absent one passes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from atb_py.onnx._guards import fail_unless, require_any_equal, require_equal
from atb_py.onnx._sizes import Size, product
from atb_py.onnx._values import Value


def require(condition: Value, rule: str, only: Value | None = None) -> None:
    """The condition must hold wherever ``only`` does."""
    fail_unless((condition if only is None else condition | ~only).raw, rule)


def require_between(low: Size | Value, high: Size | Value, only: Value | None = None, **tensors: Value | None) -> None:
    """Both bounds are included."""
    for name, x in _present(tensors):
        x = x.to("int64")
        bounds = " to ".join("its limit" if isinstance(bound, Value) else str(bound) for bound in (low, high))
        require((x >= low) & (x <= high), f"{name} must be from {bounds}", only)


def require_indices(count: Size, only: Value | None = None, **tensors: Value | None) -> None:
    """ONNX would count a negative index from the end."""
    require_between(0, count - 1, only, **tensors)


def require_shape(shape: Sequence[Size | None], **tensors: Value | None) -> None:
    """None stands for any size."""
    for name, x in _present(tensors):
        wanted = [x.shape[axis] if size is None else size for axis, size in enumerate(shape)]
        require_equal(x.shape, wanted, f"{name} has shape {list(x.shape)}, and must have {wanted}")


def require_elements(count: Size, **tensors: Value | None) -> None:
    for name, x in _present(tensors):
        require_equal([product(x.shape)], [count], f"{name} has shape {list(x.shape)}, and must have {count} elements")


def require_row(width: Size, **tensors: Value | None) -> None:
    """A row may have leading axes of size 1."""
    for name, x in _present(tensors):
        require_shape([*[1] * (x.ndim - 1), width], **{name: x})


def require_broadcast(whole: Value, **tensors: Value | None) -> None:
    """Each must broadcast to the shape of ``whole``, without enlarging it."""
    for name, x in _present(tensors):
        rule = f"{name} has shape {list(x.shape)}, and must broadcast to {list(whole.shape)}"
        for size, wanted in zip(x.shape[::-1], whole.shape[::-1], strict=False):
            require_any_equal([([size], [wanted]), ([size], [1])], rule)


def _present(tensors: dict[str, Value | None]) -> Iterator[tuple[str, Value]]:
    """Yield them under their names in ATB."""
    for name, x in tensors.items():
        if x is not None:
            first, *others = name.split("_")
            yield first + "".join(map(str.title, others)), x
