"""A mask that stands for a rule must agree with it, in the corner that the lengths reach. The rule is then applied."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from atb_py.onnx._operators.checks import require
from atb_py.onnx._values import Value, arange, as_size, constant, where

Hides = Callable[[Value], Value]

_LEAST_HIDING = 10000
_TABLE_COLUMNS = 128


def hides_when_added(mask: Value) -> Value:
    return mask <= -_LEAST_HIDING


def hides_as_flag(mask: Value) -> Value:
    """A large negative factor multiplies such a mask."""
    return mask >= 1


def hides_in_triangle(is_added: bool) -> Hides:
    """SelfAttention's compressed causal mask may take either form where ATB's references disagree."""
    if is_added:
        return hides_when_added
    return lambda x: hides_as_flag(x) | (hides_when_added(x) if x.dtype == "float16" else x.equals(-np.inf))


def _corner(mask: Value, rows: Value, columns: Value) -> tuple[Value, Value]:
    """Return it, and how far each of its columns lies before each of its rows."""
    corner = mask[..., : as_size(rows), : as_size(columns)]
    return corner, arange(corner.shape[-2])[:, None] - arange(corner.shape[-1])


def require_band(
    mask: Value, hides: Hides, rows: Value, columns: Value, width: int = 0, hides_before: bool = True
) -> None:
    """Each row must show the ``width`` columns up to its own, or all of them if that is 0, and hide the others."""
    corner, distances = _corner(mask, rows, columns)
    is_before = distances >= width if width else constant(False, "bool")
    require(corner.equals(0), "mask must hold 0 for the keys that its type shows", (distances >= 0) & ~is_before)
    is_hidden = (distances < 0) | is_before if hides_before else distances < 0
    require(hides(corner), "mask must hide the keys that its type hides", is_hidden)


def require_hidden_outside(mask: Value, hides: Hides, side: Value, window: int) -> None:
    corner, distances = _corner(mask, side, side)
    require(
        hides(corner),
        f"mask must hide the keys outside the window of {window}",
        (distances < 0) | (distances >= window),
    )


def require_decoding_table(mask: Value, queries: Value) -> None:
    """MultiLatentAttention's table for q queries has 125 + 2q rows, of which the first q - 1 show nothing."""
    rows, columns = mask.shape[-2:]
    only = queries > 1
    require(
        (queries * 2 + 125 <= rows) & constant(columns).equals(_TABLE_COLUMNS),
        "mask must be the table for the queries",
        only,
    )
    tables = mask.reshape(-1, rows, columns)
    blank = tables[..., :1].equals(0).to("int64").cumsum(1).equals(0).sum(1, keep=True)
    least = constant(tables.shape[0]).equals(1).to("int64")  # A shared table is for several queries.
    blank = blank.at_most((constant(rows) - 127).at_least(0) // 2).at_least(least)
    row = arange(rows)[:, None]
    is_shown = arange(columns) <= row - blank
    agrees = (is_shown & tables.equals(0)) | (~is_shown & hides_when_added(tables))
    require(agrees, "mask must be the table of MASK_TYPE_MASK_FREE", only & (row < blank * 2 + 127))


def alibi_step(tile: Value) -> Value:
    """Return 1 if a left-aligned tile rises from key to key, and -1 if it falls."""
    return where(tile[1, 1] < tile[1, 0], constant(-1, "float32"), 1)


def require_alibi_tile(tile: Value, mask_type: str, side: Value) -> None:
    corner, distances = _corner(tile, side, side)
    if mask_type.endswith("LEFT_ALIGN"):
        wanted, hiding = corner[:, :1] + alibi_step(tile) * arange(corner.shape[1]), corner.map("Abs")
    else:
        steps = distances.at_least(0).to("float32")
        wanted, hiding = steps.map("Sqrt") if mask_type.endswith("SQRT") else steps, corner
    is_near = (corner - wanted).map("Abs") <= wanted.map("Abs") * 2**-7
    require(is_near, f"mask must be the tile of {mask_type}", distances >= 0)
    require(hiding >= _LEAST_HIDING, "mask must hide the keys above its diagonal with 60000 or inf", distances < 0)
