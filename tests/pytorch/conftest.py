from importlib.util import find_spec

import pytest

from support.documents import SHARED

collect_ignore_glob = [] if find_spec("torch") else ["*.py"]


@pytest.fixture(scope="session")
def fast_launch_document():
    """The vendor's guide to single-file extensions, or None where it is not at hand."""
    path = SHARED / "sources" / "fast-kernel-launch.txt"
    return path.read_text(encoding="utf-8") if path.is_file() else None
