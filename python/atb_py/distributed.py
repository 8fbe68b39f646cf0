"""This process's place among those that a launcher, such as ``mpiexec``, ``torchrun`` or ``srun``, started.

The collective operators take both numbers as parameters::

    param = {"rank": atb_py.distributed.rank(), "rankSize": atb_py.distributed.world_size()}
    total = atb_py.Operation("AllReduceOperation", param)(x)

Both functions raise ``InvalidParamError``, with the launcher's name, if it does not tell the numbers.
"""

from collections.abc import Callable

from atb_py import _launcher
from atb_py._errors import param_error

__all__ = ["rank", "world_size"]


def _ask(question: Callable[[], int]) -> int:
    try:
        return question()
    except ValueError as error:
        raise param_error(str(error)) from None


def rank() -> int:
    """Return this process's rank, or 0 without a launcher. It does not start MPI."""
    return _ask(_launcher.rank)


def world_size() -> int:
    """Return the number of processes that the launcher started, or 1 without one.

    Under ``mpiexec -pmi-port`` only MPI knows the number, so there this starts MPI and every process must call it.
    """
    return _ask(_launcher.size)
