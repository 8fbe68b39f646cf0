"""Groups of ranks for the collectives' tests: threads of this process, or scripts of their own."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import atb_py

MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
needs_mpi = pytest.mark.skipif(MPIEXEC is None, reason="there is no mpiexec; install the mpi extra")

_ON_LOOPBACK = {"UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo"}
_PRELUDE = """\
import os, signal, sys, time
import numpy as np
import atb_py

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

def attempt(rank, size, name="AllReduceOperation", count=4, **fields):
    try:
        operation = atb_py.Operation(name, {"rank": rank, "rankSize": size, **fields})
        return operation(np.full(count, rank + 1, np.float32)).ravel()[0]
    except atb_py.AtbError as error:
        return error
"""


class Rank:
    """One thread's place in a group. Groups last as long as the process, so tests share one of each size."""

    def __init__(self, index, size, domain):
        self.index = index
        self._group = {"rank": index, "rankSize": size, "commMode": "COMM_MULTI_THREAD", "commDomain": domain}

    def op(self, name, **fields):
        return atb_py.Operation(f"{name}Operation", self._group | fields)


def on_threads(size, body, domain=None):
    """Call ``body(Rank)`` on a thread for each rank, and return the results. A test that breaks its group names it."""

    def run(index):
        atb_py.set_device(index)
        return body(Rank(index, size, domain or f"{size} threads"))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(run, range(size)))


def start(command, **environment):
    environment = os.environ | {"ATB_COMM_TIMEOUT": "60", "OPENBLAS_NUM_THREADS": "1"} | environment
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(command, env=environment, text=True, start_new_session=True, **output)


def finish(process, *, check=True):
    """Return what a process from ``start`` printed. Its whole session is ended if it hangs."""
    try:
        printed = process.communicate(timeout=150)[0]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        pytest.fail(f"it hung, having printed:\n{process.communicate()[0]}")
    assert not check or process.returncode == 0, f"exit status {process.returncode}\n{printed}"
    return printed


def script(code):
    """The command for ``code``, which may use ``say`` and ``attempt`` of the prelude."""
    return [sys.executable, "-c", _PRELUDE + textwrap.dedent(code)]


def run_with_mpi(size, command, *, check=True, **environment):
    launcher = [MPIEXEC, "-launcher", "fork", "-iface", "lo", "-n", str(size)]
    return finish(start([*launcher, *command], **_ON_LOOPBACK, **environment), check=check)
