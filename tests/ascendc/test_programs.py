"""Whole programs, with the library's host side."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("matmul_program.asc")


def build(folder, *options):
    subprocess.run(
        [sys.executable, "-m", "atb_py", "cc", "--check", "-O0", *options, SOURCE, "-o", "program"],
        cwd=folder,
        check=True,
    )
    return lambda **variables: subprocess.run(
        [folder / "program"], env=os.environ | variables, capture_output=True, text=True, check=True
    )


def test_matmul_from_vector_cores_and_silenced_printing(tmp_path):
    run = build(tmp_path)

    result = run()

    assert (result.stdout, result.stderr) == ("block 0 is an AIV\n0 wrong, status 0\n", "")
    assert run(ASCENDC_DUMP="0").stdout == "0 wrong, status 0\n"


def test_matmul_on_cube_cores_and_a_leak(tmp_path):
    result = build(tmp_path, "-DASCENDC_CUBE_ONLY", "-DLEAK")()

    assert result.stdout == "block 0 is an AIC\n0 wrong, status 0\n"
    assert re.fullmatch(r".*matmul_program.asc:\d+: warning\[host-memory\]: .* is never freed; .*\n", result.stderr)
