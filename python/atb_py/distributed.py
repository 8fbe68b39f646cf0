"""This process's place among those that ``mpiexec`` started.

The collective operators take both numbers as parameters::

    param = {"rank": atb_py.distributed.rank(), "rankSize": atb_py.distributed.world_size()}
    total = atb_py.Operation("AllReduceOperation", param)(x)
"""

import os

from atb_py._errors import param_error

__all__ = ["rank", "world_size"]

# What Open MPI's launcher sets, and what MPICH's and its relatives set.
_VARIABLES = (("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE"))


def _place() -> tuple[int, int]:
    for rank_name, size_name in _VARIABLES:
        own, size = os.environ.get(rank_name), os.environ.get(size_name)
        if not own or not size:
            continue
        if not (own.isdecimal() and size.isdecimal() and int(own) < int(size)):
            raise param_error(f"{rank_name} is {own!r} and {size_name} is {size!r}; leave both for mpiexec to set")
        return int(own), int(size)
    return 0, 1


def rank() -> int:
    """Return this process's rank under ``mpiexec``, or 0 without a launcher. It does not start MPI."""
    return _place()[0]


def world_size() -> int:
    """Return the number of processes that ``mpiexec`` started, or 1 without a launcher. It does not start MPI."""
    return _place()[1]
