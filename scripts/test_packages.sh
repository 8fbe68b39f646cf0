#!/bin/bash
# Installs atb_py by each route into a clean environment outside the checkout, and uses it there with no variable set.
# Usage: scripts/test_packages.sh [ROUTE...]; all by default. Each is a full build, unless ccache is installed.
#   sdist    pip install of the source distribution
#   wheel    a wheel built from the source distribution
#   git      pip install git+file://, of the last commit
#   oldest   a wheel for Python 3.10 (python3.10, or else from micromamba) with the oldest NumPy and ml_dtypes allowed
#   abi0     the C++ SDK with the old string ABI
outer_path=$PATH
source "$(dirname "$0")/common.sh"

routes=("$@")
[ $# -gt 0 ] || routes=(sdist wheel git oldest abi0)
for route in "${routes[@]}"; do
    [[ $route =~ ^(sdist|wheel|git|oldest|abi0)$ ]] || fail "unknown route '$route'; use sdist, wheel, git, oldest or abi0"
done
python -c 'import scikit_build_core' 2>/dev/null || require build

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sdist=$work/$(python -c 'import sys, scikit_build_core.build as b; print(b.build_sdist(sys.argv[1]))' "$work" | tail -1)
python tests/packages/contents.py "$sdist"

cd "$work"
python=$VIRTUAL_ENV/bin/python
unset VIRTUAL_ENV PYTHONPATH ATB_PY_BACKEND
# With the build folder inside the sources, every route compiles the same relative paths, and ccache serves them all.
export PATH=$outer_path TMPDIR=$work SKBUILD_BUILD_DIR=build
use_ccache "$work"

run_pip() {
    "$work/$route/venv/bin/python" -m pip --quiet --no-cache-dir --disable-pip-version-check "$@"
}

install_wheel() {
    run_pip wheel --no-deps --wheel-dir "$route" "$sdist"
    "$python" "$checkout/tests/packages/contents.py" "$route"/*.whl
    run_pip install "$route"/*.whl "$@"
}

use_package() (
    cd "$route"
    cp "$checkout/example/quickstart.py" "$checkout/example/add_program/add.asc" "$checkout/tests/packages/use.sh" .
    env -i HOME="$PWD" PATH="$PWD/venv/bin:$PATH" bash use.sh
)

use_sdk_with_old_abi() (
    tar -xf "$sdist" -C "$route" --strip-components 1
    cd "$route"
    PYTHON=$python bash scripts/build.sh --use_cxx11_abi=0 | tail -1
    source output/atb/set_env.sh
    grep -q GetAtbVersionEv "$ATB_HOME_PATH/lib/libatb.so" || fail "libatb.so does not have the old string ABI"
    bash example/op_demo/addcustom/build.sh
    bash example/op_demo/graph/build.sh
)

for route in "${routes[@]}"; do
    echo "== $route"
    mkdir -p "$route"
    interpreter=$python
    if [ "$route" = abi0 ]; then
        use_sdk_with_old_abi
        continue
    elif [ "$route" = oldest ] && python3.10 -c '' 2>/dev/null; then
        interpreter=python3.10
    elif [ "$route" = oldest ]; then
        command -v micromamba >/dev/null || fail "the route oldest needs python3.10 or micromamba"
        micromamba create --quiet --yes --root-prefix "$work/mamba" --prefix "$work/python3.10" -c conda-forge python=3.10
        interpreter=$work/python3.10/bin/python
    fi
    "$interpreter" -m venv "$route/venv"
    case $route in
    sdist) run_pip install "$sdist" ;;
    wheel) install_wheel ;;
    git) run_pip install "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)" ;;
    oldest) install_wheel 'numpy==1.24.*' 'ml_dtypes==0.4.*' ;;
    esac
    use_package
done
echo "Passed: ${routes[*]}"
