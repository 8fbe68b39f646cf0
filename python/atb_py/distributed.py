"""This process's place among those that a launcher, such as ``mpiexec``, ``torchrun`` or ``srun``, started.

The collective operators take both numbers as parameters::

    param = {"rank": atb_py.distributed.rank(), "rankSize": atb_py.distributed.world_size()}
    total = atb_py.Operation("AllReduceOperation", param)(x)

Both functions raise ``InvalidParamError``, with the launcher's name, if it does not tell the numbers.
"""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec

from atb_py import _launcher
from atb_py._errors import param_error

__all__ = ["rank", "world_size"]


class _Mpi4pyFinder:
    """mpi4py chooses its module by the MPI that the process has loaded, and does not say why it finds none."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self)
        if name == "mpi4py.MPI" and not any(finder.find_spec(name, path) for finder in others):
            raise ImportError(
                "mpi4py has no module for the ABI of the library in ATB_MPI_LIBRARY; "
                "unset it, or name the library that mpi4py uses, such as libmpi.so.12"
            )
        return None


if os.environ.get("ATB_MPI_LIBRARY"):
    sys.meta_path.append(_Mpi4pyFinder())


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
