"""A pytest plugin that keeps the tests' successful calls, a few of each mode, in the folder ATB_PY_RECORDED_CALLS."""

import os
import pickle
from collections import Counter, defaultdict
from pathlib import Path

import atb_py
from support.fuzz.calls import call_of

MAX_BYTES = 4 << 20
PER_MODE = 2

_calls = defaultdict(list)
_counts = Counter()
_run = atb_py.Operation.__call__


def _mode(call):
    choices = [value for value in call.param.values() if isinstance(value, (str, bool))]
    kinds = [(name, value and (value.desc[1:], value.array.ndim)) for name, value in call.inputs.items()]
    return repr((call.name, choices, kinds))


def _run_and_keep(operation, *inputs, **options):
    try:
        call = call_of(operation, inputs) if operation.name in atb_py.operators() else None
    except (TypeError, ValueError, IndexError):  # Traced values, or lists of unequal arrays.
        call = None
    result = _run(operation, *inputs, **options)
    if call and sum(value.array.nbytes for value in call.inputs.values() if value) <= MAX_BYTES:
        _counts[mode := _mode(call)] += 1
        if _counts[mode] <= PER_MODE:
            _calls[call.name].append(call)
    return result


def pytest_configure():
    atb_py.Operation.__call__ = _run_and_keep


def pytest_unconfigure():
    folder = Path(os.environ["ATB_PY_RECORDED_CALLS"])
    folder.mkdir(parents=True, exist_ok=True)
    for name, calls in _calls.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(calls))
