"""What the machine can do at best. That changes with its other load, so a probe takes turns with the work it judges."""

from __future__ import annotations

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

import atb_py

_BEYOND_ANY_CACHE = 512 << 20


@cache
def _library() -> ctypes.CDLL:
    options = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-pthread"]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".cpp"), Path(folder) / "limits.so"
        subprocess.run([os.environ.get("CXX", "c++"), *options, source, "-o", library], check=True)
        return ctypes.CDLL(str(library))


@cache
def probe(limit: str) -> Callable[[], float] | None:
    """Return a call that works at the limit and says how many bytes or operations it did, or None if there is none.

    ``limit`` is "memory", or the dtype of the multiplications: "float32", "bfloat16" or "int8".
    """
    function = getattr(_library(), "ReadMemory" if limit == "memory" else f"Multiply{limit.title()}", None)
    if function is None:
        return None
    function.restype = ctypes.c_double
    threads = atb_py.backend_info().threads
    if limit != "memory":
        return partial(function, threads)
    memory = np.ones(_BEYOND_ANY_CACHE, np.uint8)
    return lambda: function(threads, ctypes.c_void_p(memory.ctypes.data), ctypes.c_size_t(memory.nbytes))
