"""The source that compiles an Ascend C kernel and ties its entry function to a kernel class."""

import re

from .text import without_comments


def to_cpp(file_name: str, source: str, function: str, kernel: str, kind: str) -> str:
    keys = re.findall(r"TILING_KEY_IS\s*\(\s*([^)]*?)\s*\)", without_comments(source))
    # A key that is given by name, or computed, could be any number.
    literal_keys = ", ".join(keys) if all(re.fullmatch(r"[0-9]\w*", key) for key in keys) else ""
    return (
        '#include "mki/kernel_entry.h"\n'
        f'#include "{file_name}"\n'
        "[[maybe_unused]] static const bool atbEntryIsRegistered =\n"
        f'    Mki::RegisterEntry<{function}>("{kernel}", atb_py::ascendc::KernelType::{kind.upper()}, '
        f"{{{literal_keys}}});\n"
    )
