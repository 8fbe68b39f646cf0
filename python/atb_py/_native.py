"""Loads the extension module, and says what to do if it will not load."""

import os

try:
    import atb_py._core as core
except ImportError as error:
    _FOLDER = os.path.dirname(__file__)
    if isinstance(error, ModuleNotFoundError):
        _cause = f"{_FOLDER} has no extension module for this version of Python"
    elif "cannot open shared object" in str(error):
        _cause = f"a library is missing ({error}); it belongs under {_FOLDER}/sdk, or on LD_LIBRARY_PATH"
    elif "undefined symbol" in str(error):
        _cause = (
            f"it met an ATB of another version or C++ string ABI ({error}); "
            "check LD_LIBRARY_PATH and LD_PRELOAD for another libatb.so"
        )
    else:
        _cause = str(error)
    raise ImportError(f"atb_py cannot load: {_cause}. To build it again, run `pip install .` in its source") from error

__all__ = ["core"]
