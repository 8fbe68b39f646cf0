# shellcheck shell=bash
# Source this to build and run C++ programs against the SDK that holds it.
ATB_HOME_PATH=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
export ATB_HOME_PATH
export ASCEND_HOME_PATH=$ATB_HOME_PATH
export LD_LIBRARY_PATH=$ATB_HOME_PATH/lib:$ASCEND_HOME_PATH/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
