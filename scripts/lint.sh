#!/bin/bash
# Checks the formatting, the lint rules and the Python types. mypy needs the package built, as scripts/test.sh leaves it.
source "$(dirname "$0")/common.sh"

require lint
ruff check .
ruff format --check .
git ls-files -z '*.h' '*.cpp' '*.asc' | xargs -0 clang-format --dry-run --Werror
mypy
