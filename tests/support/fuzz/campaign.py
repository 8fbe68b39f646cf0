"""Mutates one operator's calls again and again, in a child process, so that a crash or a hang is only a finding."""

import json
import mmap
import os
import random
import select
import signal
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

import atb_py
from atb_py._native import core
from support.fuzz.calls import Call, recorded_calls, sample_calls
from support.fuzz.groups import Groups, collective_calls
from support.fuzz.mutations import MUTATIONS, change_field, fit_inputs, follow_advice
from support.fuzz.trial import TooLargeError, Trial, infer_with_extreme_extents

CPU_SECONDS_PER_CALL = 30
WALL_SECONDS_PER_CALL = 300
MAX_RESIDENT_BYTES = 3 << 30
MAX_KEPT_CALLS = 200
MAX_KEPT_BYTES = 1 << 17


def _size(call):
    return sum(operand.array.nbytes for operand in call.inputs.values() if operand)


class Campaign:
    """Each call that succeeds may be mutated further, so the search wanders into modes that no sample has."""

    def __init__(self, name, seed, recorded, report):
        self._rng = random.Random(f"{name} {seed}")
        self._report = report
        self._context = atb_py.Context(atb_py.Stream())
        self._blank = Call(name, atb_py.default_param(name), {})
        self._valid = sample_calls(name) + (recorded_calls(recorded, name) if recorded else [])
        self._groups = Groups() if "rankSize" in self._blank.param else None
        self._valid += collective_calls(name) if self._groups else []
        self._found = []
        self.counts = Counter()

    def run(self, budget):
        """A call costs 1, and more for each 256 KiB, so that operators with large tensors take no longer."""
        for call in self._valid[:1]:
            budget -= self._attempt(call.copy()) / 2
        while budget > 0:
            budget -= self._attempt(self._mutant())

    def _mutant(self):
        rng = self._rng
        parents = rng.choice([self._valid, self._found]) or self._valid or self._found
        if not parents or rng.random() < 0.05:
            call = self._blank.copy()
            for _ in range(rng.choice([0, 1, 2, 4])):
                change_field(rng, call)
            return call
        call = min(rng.choices(parents, k=2), key=_size).copy()
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
            rng.choice(MUTATIONS)(rng, call)
        return call

    def _attempt(self, call):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CALL)
        signal.alarm(WALL_SECONDS_PER_CALL)
        self.counts["calls"] += 1
        if self._groups:
            self._groups.confine(call.param)
        try:
            self._report.start(self.counts["calls"], call)
            operation = atb_py.Operation(call.name, call.param)
            fit_inputs(self._rng, call, operation, self._valid + self._found)
            self._report.start(self.counts["calls"], call)
            if self._rng.random() < 0.2:
                infer_with_extreme_extents(self._rng, operation, call)
            self._run_with_advice(operation, call)
        except (atb_py.AtbError, TooLargeError):
            pass
        else:
            self.counts["succeeded"] += 1
            self._keep(call._replace(param=operation.param))
        return 1 + _size(call) / (1 << 18)

    def _run_with_advice(self, operation, call):
        for repairs_left in reversed(range(self._rng.choice([1, 6]))):
            try:
                return self._run(operation, call)
            except atb_py.AtbError as error:
                if not repairs_left or not follow_advice(call, error.message):
                    raise
                self._report.start(self.counts["calls"], call)

    def _run(self, operation, call):
        seed = self._rng.random()

        def run(operation=operation, call=call, context=self._context):
            Trial(random.Random(seed), operation, call, self._report.add).run(context)

        self._groups.run(call, run) if self._groups else run()

    def _keep(self, call):
        if _size(call) <= max(MAX_KEPT_BYTES, min(map(_size, self._valid), default=0)):
            self._found.append(call)
            if len(self._found) > MAX_KEPT_CALLS:
                del self._found[self._rng.randrange(MAX_KEPT_CALLS)]


class Report:
    """Text that outlives the child which writes it."""

    def __init__(self):
        self._memory = mmap.mmap(-1, 1 << 16)

    def start(self, number, call):
        self.replace(f"call {number}: {call}")

    def add(self, line):
        self.replace(f"{self.read()}\n  {line}")

    def replace(self, text):
        data = text.encode()[: len(self._memory) - 1] + b"\0"
        self._memory[: len(data)] = data

    def read(self):
        return self._memory[: self._memory.find(b"\0", 0)].decode(errors="replace")


def _run_child(name, seed, budget, recorded, report):
    try:
        for number in (signal.SIGALRM, signal.SIGPROF):
            signal.signal(number, signal.SIG_DFL)
        os.environ["ATB_COMM_TIMEOUT"] = "0.2"
        core.silence_log(True)
        np.seterr(all="ignore")
        campaign = Campaign(name, seed, recorded, report)
        campaign.run(budget)
        report.replace(json.dumps(campaign.counts))
        os._exit(0)
    except BaseException:
        report.add(traceback.format_exc(limit=-3))
    os._exit(1)


def _watch(child, pipe, report):
    """Return the child's exit code, having ended it if it took too much memory."""
    while not select.select([pipe], [], [], 0.1)[0]:
        if int(Path(f"/proc/{child}/statm").read_text().split()[1]) * mmap.PAGESIZE > MAX_RESIDENT_BYTES:
            os.kill(child, signal.SIGKILL)
            report.add("it has taken too much memory")
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def fuzz(name, seed, budget, recorded=None):
    """Return how many calls were made and how many succeeded, or raise AssertionError with the call at fault."""
    report = Report()
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        _run_child(name, seed, budget, recorded, report)
    os.close(writing)
    with open(reading) as pipe:
        code = _watch(child, pipe, report)
    ending = {-signal.SIGPROF: "hangs", -signal.SIGALRM: "hangs"}.get(code, f"ends with {code}")
    assert code == 0, f"with seed {seed}, {name} {ending} at {report.read()}"
    return Counter(json.loads(report.read()))
