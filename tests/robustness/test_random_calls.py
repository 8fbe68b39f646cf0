"""Every operator, with random parameters, shapes and values: a call succeeds or raises AtbError, and does no harm.

ATB_PY_FUZZ_CALLS     How many calls each operator gets.
ATB_PY_FUZZ_SEED      Any text.
ATB_PY_RECORDED_CALLS A folder of further valid calls to start from, which ``pytest -p support.fuzz.record`` fills.
"""

import os

import pytest

import atb_py
from support.fuzz.campaign import fuzz

CALLS = int(os.environ.get("ATB_PY_FUZZ_CALLS", "50"))
SEED = os.environ.get("ATB_PY_FUZZ_SEED", "0")
REFUSED_ON_THIS_CHIP = {"LinearSparseOperation"}
BUILT_IN = atb_py.operators()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_call_succeeds_or_is_refused_without_harm(name):
    counts = fuzz(name, SEED, CALLS, os.environ.get("ATB_PY_RECORDED_CALLS"))

    assert counts["succeeded"] > 0 or name in REFUSED_ON_THIS_CHIP, "no call has reached a kernel; add a sample"
