#!/bin/bash
# Builds atb_py into .venv and runs a first program.
source "$(dirname "$0")/common.sh"

develop -DATB_PY_BUILD_TESTS=OFF
python example/quickstart.py
echo "To go on: source .venv/bin/activate"
