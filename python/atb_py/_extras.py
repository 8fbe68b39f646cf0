"""The optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


def install_advice(extra: str) -> str:
    return f"run `pip install '.[{extra}]'` in atb_py's source"


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """Goes round the imports of what an extra installs, to say how to get what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        message = f"atb_py.{extra} needs the package {package}; {install_advice(extra)}"
        raise ModuleNotFoundError(message, name=error.name) from None
