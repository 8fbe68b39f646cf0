"""Settings for every test: logs and caches go to a temporary folder, never to the user's own."""

import atexit
import os
import shutil
import signal
import tempfile

import numpy as np
import pytest

pytest.register_assert_rewrite("support")

# Set before any test imports atb_py, and inherited by the programs that tests start.
_FOLDER = tempfile.mkdtemp(prefix="atb_py-tests-")
atexit.register(shutil.rmtree, _FOLDER, ignore_errors=True)
os.environ["ASCEND_PROCESS_LOG_PATH"] = os.path.join(_FOLDER, "log")
os.environ.setdefault("ATB_PY_CACHE_DIR", os.path.join(_FOLDER, "cache"))

# A shell starts a background job with Ctrl-C ignored, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
