"""Collectives, whose ranks are threads of this process: no call ever waits for another process."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import atb_py
from support.fuzz.calls import Call, call_of

_PEERS = {"SendOperation": ("RecvOperation", "srcRank"), "RecvOperation": ("SendOperation", "destRank")}
_PAIR = {"rank": 0, "rankSize": 2, "backend": "hccl"}
_EXCHANGE = {"sendCounts": [4, 4], "sdispls": [0, 8], "recvCounts": [4, 4], "rdispls": [0, 4]}


def collective_calls(name):
    """Return a valid call for two ranks, where the default parameter or random tensors would not make one."""
    x, rows = np.ones((4, 4), np.float16), np.zeros(8, np.float16)
    table = {
        "AllGatherVOperation": ({}, [x, [6], [6, 6], [0, 6], rows]),
        "AllToAllVOperation": (_EXCHANGE, [x]),
        "AllToAllVV2Operation": ({}, [x, *_EXCHANGE.values(), np.zeros(8, np.int8)]),
        "LinearParallelOperation": ({}, [x, x]),
        "RecvOperation": ({"srcRank": 1}, [x]),
        "ReduceScatterVOperation": ({}, [x, [6, 6], [0, 6], [6], rows]),
        "SendOperation": ({"destRank": 1}, [x]),
    }
    fields, inputs = table.get(name, ({}, [x]))
    try:
        return [call_of(atb_py.Operation(name, _PAIR | fields), inputs)]
    except (atb_py.AtbError, ValueError):
        return []


class Groups:
    def __init__(self):
        self._domain = 0
        self._second = ThreadPoolExecutor(1, initializer=atb_py.set_device, initargs=[1])
        self._second_context = self._second.submit(lambda: atb_py.Context(atb_py.Stream())).result()

    def confine(self, param):
        """Leave the group one rank, or two threads."""
        if param["rankSize"] > 1:
            param["rankSize"] = 1 if param["backend"] == "mc2" else 2  # mc2 looks for its ranks in other processes.
        if param["rankSize"] == 2:
            param.update(commMode="COMM_MULTI_THREAD", commDomain=str(self._domain))

    def run(self, call, run):
        """Call ``run()``, beside ``run(operation, call, context)`` for rank 1 if there is one."""
        if call.param["rankSize"] != 2 or call.param["rank"] != 0:
            return self._renewing_on_failure(run)
        name, peer = _PEERS.get(call.name, (call.name, None))
        param = call.param | {"rank": 1} | ({peer: 0} if peer else {})
        counterpart = atb_py.Operation(name, param, strict=False)
        second = self._second.submit(run, counterpart, Call(name, param, call.inputs), self._second_context)
        try:
            self._renewing_on_failure(run)
        finally:
            self._renewing_on_failure(second.result)

    def _renewing_on_failure(self, action):
        try:
            action()
        except atb_py.ExecutionError:
            self._domain += 1  # A group that has failed stays broken.
            raise
