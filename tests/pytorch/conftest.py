import os
from importlib.util import find_spec
from pathlib import Path

import pytest

collect_ignore_glob = [] if find_spec("torch") else ["*.py"]


@pytest.fixture(scope="session")
def fast_launch_document():
    """The vendor's guide to single-file extensions, or None where it is not at hand."""
    shared = Path(os.environ.get("ATB_PY_SHARED_DIR", Path(__file__).parents[3] / "shared"))
    path = shared / "sources" / "fast-kernel-launch.txt"
    return path.read_text(encoding="utf-8") if path.is_file() else None
