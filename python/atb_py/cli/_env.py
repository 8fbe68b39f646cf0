"""Print shell code that points C++ builds at the package's SDK: eval "$(atb-py env)"."""

import argparse
import shlex

import atb_py


def run(arguments: argparse.Namespace) -> None:
    if atb_py.backend() != "host":
        raise ValueError("the Ascend build has no SDK of its own; source the set_env.sh of CANN and that of ATB")
    sdk = atb_py.sdk_path()
    print(f"export ATB_HOME_PATH={shlex.quote(str(sdk))}")
    print(f"export ASCEND_HOME_PATH={shlex.quote(str(sdk))}")
    print(f"export atb_py_ROOT={shlex.quote(str(sdk))}")  # For CMake's find_package.
    libraries = shlex.quote(f"{sdk / 'lib'}:{sdk / 'lib64'}")
    print(f'export LD_LIBRARY_PATH={libraries}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"')
