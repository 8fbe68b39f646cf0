#!/bin/bash
# Tests the Ascend build with no NPU: our own SDK's public headers and libraries stand in for CANN and ATB.
# Run scripts/test.sh first. Usage: scripts/test_ascend_build.sh [current] [old]; both by default.
#   current  every public name, and custom operators from an ops_customize build
#   old      headers without what CANN 8.1 lacks, and with the quirks of the vendor's SVector
source "$(dirname "$0")/common.sh"

releases=("$@")
[ $# -gt 0 ] || releases=(current old)
for release in "${releases[@]}"; do
    [[ $release =~ ^(current|old)$ ]] || fail "unknown release '$release'. Usage: $0 [current] [old]"
done
sdk=$PWD/python/atb_py/sdk
work=$PWD/build/ascend
[ -f "$sdk/lib/libatb.so" ] || fail "there is no host build in $sdk. Run scripts/test.sh first"
use_ccache

echo "== What the host build hands over: a record, and exported operators"
mkdir -p "$work"
rm -rf "$work/operators"
atb-py compare --record "$work/host.npz" | tail -1
atb-py export addcustom --to "$work/operators" >/dev/null
atb-py export example/operators/fused_rms_norm --to "$work/operators" >/dev/null
cmake -S tests/ascend/stand_in -B "$work/stand_in" -G Ninja --log-level=WARNING \
    -DSDK="$sdk" -DOPERATORS="$work/operators" -DPython_EXECUTABLE="$VIRTUAL_ENV/bin/python"
cmake --build "$work/stand_in" --parallel "$(jobs_at_once)" -- --quiet

test_release() (
    local home=$work/$1 tests=(tests/ascend tests/models)
    python tests/ascend/stand_in/make.py "$sdk" "$home/cann" "$1"
    export ASCEND_HOME_PATH=$home/cann/toolkit ATB_HOME_PATH=$home/cann/atb
    if [ "$1" = current ]; then
        export ATB_PY_CUSTOM_OPS=$work/operators
        tests+=(tests/core tests/functional tests/ops)
    fi
    rm -rf "$home/site"
    ATB_PY_BACKEND=ascend CMAKE_BUILD_PARALLEL_LEVEL=$(jobs_at_once) python -m pip install --quiet --no-compile \
        --no-build-isolation --no-deps --target "$home/site" --config-settings build-dir="$home/build" .

    export LD_LIBRARY_PATH=$ATB_HOME_PATH/lib:$ASCEND_HOME_PATH/lib64 PYTHONPATH=$home/site
    export ATB_OPAQUE_DEVICE=1 ATB_PY_STAND_IN=$1 ATB_PY_HOST_RECORD=$work/host.npz
    python -c 'import atb_py; assert atb_py.backend() == "ascend", atb_py.__file__'
    LD_PRELOAD=$work/stand_in/libstrict_runtime.so python -m pytest --quiet --capture sys --tb short \
        -m "not slow and not host_only" "${tests[@]}"
)

for release in "${releases[@]}"; do
    echo "== The Ascend build against the $release release"
    test_release "$release"
done
