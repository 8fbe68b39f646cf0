"""Loads the extension module, and says what to do if it will not load."""

import os

_FOLDER = os.path.dirname(__file__)


def _host_advice(error: str) -> str:
    if "cannot open shared object" in error:
        error = f"a library is missing ({error}); it belongs under {_FOLDER}/sdk, or on LD_LIBRARY_PATH"
    elif "undefined symbol" in error:
        error = (
            f"it met an ATB of another version or C++ string ABI ({error}); "
            "check LD_LIBRARY_PATH and LD_PRELOAD for another libatb.so"
        )
    return f"{error}. To build it again, run `pip install .` in its source"


def _ascend_advice(error: str, built: dict[str, str]) -> str:
    option = f"--cxx_abi={built['cxx_abi']}"
    if "cannot open shared object" in error:
        error = (
            f"a library of CANN, of its driver or of ATB is missing ({error}); before Python starts, source the "
            f"set_env.sh of CANN, and that of ATB with {option}"
        )
    elif "undefined symbol" in error:
        error = (
            f"it met an ATB of another version or C++ string ABI ({error}); source ATB's set_env.sh with {option}, "
            "and check LD_LIBRARY_PATH for another libatb.so"
        )
    return (
        f"{error}. It was built against {built['ATB_HOME_PATH']} and {built['ASCEND_HOME_PATH']}. "
        "To build it for others, run `ATB_PY_BACKEND=ascend pip install .` in its source"
    )


def _advice(error: ImportError) -> str:
    text = str(error)
    if isinstance(error, ModuleNotFoundError):
        text = f"{_FOLDER} has no extension module for this version of Python"
    try:
        with open(f"{_FOLDER}/sdk/built_against.txt", encoding="utf-8") as file:
            return _ascend_advice(text, dict(line.rstrip("\n").split("=", 1) for line in file))
    except FileNotFoundError:
        return _host_advice(text)


try:
    import atb_py._core as core
except ImportError as error:
    raise ImportError(f"atb_py cannot load: {_advice(error)}") from error

__all__ = ["core"]
