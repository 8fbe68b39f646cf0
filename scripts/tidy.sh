#!/bin/bash
# Runs clang-tidy on the libraries and the bindings, or on the sources whose paths match the arguments.
# It needs the build that scripts/test.sh leaves.
source "$(dirname "$0")/common.sh"

[ -f build/compile_commands.json ] || fail "there is no build. Run scripts/test.sh first"
require lint
[ $# -gt 0 ] || set -- "^$PWD/src/" "^$PWD/build/src/.*/Unity/"
# The commands may be GCC's, whose options Clang does not all know.
run-clang-tidy.py -quiet -hide-progress -p build -j "$(jobs_at_once)" -extra-arg=-Wno-unknown-warning-option \
    -extra-arg=-Wno-ignored-optimization-argument -extra-arg=-Wno-deprecated-declarations "$@"
