# shellcheck shell=bash
# Sourced by the other scripts: enters the checkout and its .venv, which it makes if need be.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
    echo "error: $*" >&2
    exit 1
}

command -v "${CXX:-c++}" >/dev/null ||
    fail "there is no C++ compiler '${CXX:-c++}'. Install GCC 11+ or Clang 14+ (apt install g++, or dnf install gcc-c++), or set CXX"

if [ ! -x .venv/bin/pip ]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        fail "'${PYTHON:-python3}' is not Python 3.10 or newer. Install one, or set PYTHON"
    "${PYTHON:-python3}" -m venv .venv || fail "cannot make .venv. On Debian and Ubuntu: apt install python3-venv"
fi
export VIRTUAL_ENV=$PWD/.venv
export PATH=$VIRTUAL_ENV/bin:$PATH

# require NAME: installs scripts/requirements/NAME.txt, unless .venv has it already.
require() {
    local list=scripts/requirements/$1.txt installed=.venv/installed-$1.txt
    cmp -s "$list" "$installed" && return
    echo "Installing $list into .venv"
    python -m pip install --quiet --no-compile -r "$list"
    cp "$list" "$installed"
}

jobs_at_once() {
    echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}

# use_ccache [FOLDER]: lets the builds of sources under FOLDER share their work with others, if ccache is installed.
use_ccache() {
    if command -v ccache >/dev/null; then
        export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=${1:-$PWD}
        export CXX=${CXX:-c++} # The name is part of the key, and pip's builds would choose g++.
    fi
}

# compile FOLDER [CMAKE_OPTION...]: configures and builds. CMAKE_ARGS gives further options.
compile() {
    local folder=$1
    shift
    require build
    use_ccache
    # shellcheck disable=SC2086
    cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$VIRTUAL_ENV/bin/python" "$@" ${CMAKE_ARGS:-}
    cmake --build "$folder" --parallel "$(jobs_at_once)"
}

# develop [CMAKE_OPTION...]: builds the package beside its Python sources, where .venv imports it from.
develop() {
    python -c 'import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ||
        fail "Python's headers are missing (apt install python3-dev, or dnf install python3-devel)"
    compile build -DATB_PY_BUILD_PYTHON=ON "$@"
    cmake --install build --prefix python >/dev/null
    cmp -s pyproject.toml .venv/installed-pyproject.toml && return
    python -m pip install --quiet --no-build-isolation --no-deps --editable . \
        --config-settings wheel.cmake=false --config-settings editable.mode=inplace
    # Keep only the path: the import hook would outrank PYTHONPATH, by which other scripts choose their own builds.
    sed -i '/^import /d' .venv/lib/python*/site-packages/*atb_py*.pth
    cp pyproject.toml .venv/installed-pyproject.toml
}
