"""Runs the C++ test programs: one for each folder of tests/cpp."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("ATB_PY_BUILD_DIR", ROOT / "build"))
FOLDERS = sorted(path.parent.name for path in (ROOT / "tests" / "cpp").glob("*/CMakeLists.txt"))
TIMEOUT_SECONDS = 300
X86_FLAGS = {"avx2": {"avx2", "fma", "f16c"}, "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"}}


def instruction_sets():
    flags = set(Path("/proc/cpuinfo").read_text().split()) if platform.machine() == "x86_64" else set()
    return ["baseline", *(name for name, needed in X86_FLAGS.items() if needed <= flags)]


def runs():
    for folder in FOLDERS:
        if folder.startswith(("simd", "ascendc")):
            for isa in instruction_sets():
                yield pytest.param(folder, {"ATB_ISA": isa}, id=f"{folder}-{isa}")
        else:
            yield pytest.param(folder, {"ATB_OPAQUE_DEVICE": "0"}, id=folder)
            yield pytest.param(folder, {"ATB_OPAQUE_DEVICE": "1"}, id=f"{folder}-opaque")


@pytest.mark.parametrize(("folder", "variables"), list(runs()))
def test_program_passes(folder, variables):
    if not (BUILD / "tests").is_dir():
        pytest.skip(f"{BUILD} has no C++ tests; configure with -DATB_PY_BUILD_TESTS=ON, or set ATB_PY_BUILD_DIR")
    program = BUILD / "tests" / f"{folder}_test"
    assert program.exists(), f"build the target {program.name} first"

    result = subprocess.run(
        [program], env=os.environ | variables, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
    )

    assert result.returncode == 0, result.stdout + result.stderr
