#!/bin/bash
# Builds the C++ SDK in output/atb/. With --use_cxx11_abi=0 it uses the old C++ string ABI.
source "$(dirname "$0")/common.sh"

case "$*" in
"" | --use_cxx11_abi=1) folder=build abi=ON ;;
--use_cxx11_abi=0) folder=build/abi0 abi=OFF ;;
*) fail "unknown option '$*'. Usage: scripts/build.sh [--use_cxx11_abi=0|1]" ;;
esac

compile $folder -DATB_PY_BUILD_PYTHON=OFF -DATB_PY_BUILD_TESTS=OFF -DATB_PY_CXX11_ABI=$abi
cmake --install $folder --component sdk --prefix $folder/staged >/dev/null
mkdir -p output
rm -rf output/atb
mv $folder/staged/atb_py/sdk output/atb
echo "To use the SDK: source output/atb/set_env.sh"
