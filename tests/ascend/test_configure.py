"""What the build says when the installation is not there. These need no Ascend build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = ["include/acl/acl.h", "include/hccl/hccl_types.h", "lib64/libascendcl.so", "include/atb/atb_infer.h"]
FILES += ["include/atb/operation_infra.h", "lib/libatb.so"]
BOTH = {"ASCEND_HOME_PATH": "{home}", "ATB_HOME_PATH": "{home}"}

pytestmark = [pytest.mark.slow, pytest.mark.skipif(shutil.which("cmake") is None, reason="needs CMake")]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return tmp_path_factory.mktemp("build")


@pytest.mark.parametrize(
    ("variables", "symbol", "message"),
    [
        ({"ATB_PY_BACKEND": "npu"}, "", "ATB_PY_BACKEND is 'npu'; use host or ascend"),
        ({}, "", "needs CANN's toolkit, but ASCEND_HOME_PATH is not set"),
        (BOTH | {"ATB_HOME_PATH": "{home}/lib"}, "", "these are missing: {home}/lib/include/atb/atb_infer.h"),
        (BOTH, "", "{home}/lib/libatb.so is damaged or is not ATB's"),
        (BOTH | {"ATB_PY_CUSTOM_OPS": "{home}"}, "Ev", "There is no customize_op_params.h under"),
        (BOTH | {"ATB_PY_CUSTOM_OPS": "ops"}, "Ev", "_GLIBCXX_USE_CXX11_ABI=0"),
        (BOTH | {"ATB_PY_CUSTOM_OPS": "ops"}, "B5cxx11Ev", "_GLIBCXX_USE_CXX11_ABI=1"),
    ],
)
def test_the_build_says_what_it_found_and_what_is_missing(build, tmp_path, variables, symbol, message):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"\0_ZN3atb5Utils13GetAtbVersion{symbol}\0" if name.endswith(".so") else "")
    environment = {name: value for name, value in os.environ.items() if name not in BOTH}
    environment |= {"ATB_PY_BACKEND": "ascend"} | {name: text.format(home=tmp_path) for name, text in variables.items()}
    options = ["-UATB_PY_BACKEND", "-DATB_PY_BUILD_PYTHON=OFF", f"-DPython_EXECUTABLE={sys.executable}", "-GNinja"]

    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", build, *options], env=environment, capture_output=True, text=True
    )

    assert result.returncode != 0
    assert message.format(home=tmp_path) in " ".join((result.stdout + result.stderr).split())
