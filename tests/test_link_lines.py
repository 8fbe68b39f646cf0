"""The vendor's link lines and library names work with the SDK."""

import ctypes
import subprocess

import pytest

import atb_py

LIBRARIES = "-latb -latb_train -latb_mixops -lasdops -lmki -llcal -lascendcl -lhccl -lnnopbase -lopapi"
PROGRAM = """
#include "atb/atb_acl.h"
#include "atb/atb_infer.h"

int main()
{
    atb::Operation *operation = nullptr;
    aclDestroyTensor(aclCreateTensor(nullptr, 0, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr));
    const atb::Status status = atb::CreateOperation(atb::train::RmsNormBackwardParam(), &operation);
    return status == atb::NO_ERROR && operation->GetName() == "RmsNormBackwardOperation" ? 0 : 1;
}
"""


def test_a_training_program_links_and_runs(tmp_path):
    (tmp_path / "train.cpp").write_text(PROGRAM)
    script = f"""
        source "$0"
        c++ -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=1 -I"$ATB_HOME_PATH/include" -I"$ASCEND_HOME_PATH/include" train.cpp \\
            -L"$ATB_HOME_PATH/lib" -L"$ASCEND_HOME_PATH/lib64" -Wl,--no-as-needed {LIBRARIES} -o train
        ./train
    """

    command = ["bash", "-ec", script, atb_py.sdk_path() / "set_env.sh"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("library", "symbol"),
    [
        ("lib/libatb.so", "AtbMLAGetWorkspaceSize"),
        ("lib/libatb.so", "aclCreateTensor"),
        ("lib/libatb_train.so", "AtbRingMLA"),
        ("lib64/libopapi.so", "aclDestroyTensor"),
    ],
)
def test_dlsym_finds(library, symbol):
    assert hasattr(ctypes.CDLL(str(atb_py.sdk_path() / library)), symbol)
