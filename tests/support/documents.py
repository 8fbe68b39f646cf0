"""The vendor's documents, which are not ours to distribute. A test that reads one skips where it is absent."""

import os
from pathlib import Path

SHARED = Path(os.environ.get("ATB_PY_SHARED_DIR", Path(__file__).resolve().parents[3] / "shared"))
TUTORIAL = SHARED / "sources" / "atb-add-operator-tutorial.txt"
