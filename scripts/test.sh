#!/bin/bash
# Builds atb_py into .venv and runs every test. With --quick it leaves out those marked slow.
# Other arguments go to pytest.
source "$(dirname "$0")/common.sh"

selection=()
if [ "${1:-}" = --quick ]; then
    selection=(-m "not slow")
    shift
fi

require test
develop -DATB_PY_BUILD_TESTS=ON
python -m pytest --quiet --numprocesses auto --maxprocesses 8 "${selection[@]}" "$@"
