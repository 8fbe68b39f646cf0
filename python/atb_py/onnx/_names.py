"""Names for a model's inputs and outputs. In ONNX, two tensors of one name are one tensor."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def unique(wanted: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the names, with underscores after each that is empty or already in use."""
    used, names = {"", *taken}, []
    for first_choice in wanted:
        name = first_choice
        while name in used or (name != first_choice and name in wanted):
            name += "_"
        used.add(name)
        names.append(name)
    return names
