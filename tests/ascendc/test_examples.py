"""The example kernels, and the tutorials that walk through them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import atb_py
from atb_py.testing import check_operator

ROOT = Path(__file__).parents[2]
OPERATORS = ROOT / "example" / "operators"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "tutorials" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "source"),
    [("cube-matmul.md", "operators/cube_matmul/cube_matmul.asc"), ("finding-a-race.md", "race/centre.asc")],
)
def test_listings_are_taken_from_the_sources(page, source):
    listings, text = blocks(page, "cpp"), (ROOT / "example" / source).read_text()
    assert listings
    assert [listing for listing in listings if listing not in text] == []


@pytest.mark.slow
def test_swiglu_matches_the_reference():
    atb_py.load_operator(OPERATORS / "swiglu")
    check_operator(atb_py.Operation("SwigluOperation"), lambda gate, up: gate / (1 + np.exp(-gate)) * up)


@pytest.mark.slow
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (129, 17, 300), (700, 530, 130)])
def test_the_cube_matmul_is_exact_on_whole_numbers(m, n, k):
    atb_py.load_operator(OPERATORS / "cube_matmul")
    x, weight = np.split(np.random.default_rng(0).integers(-9, 10, (m + n, k)), [m])

    with atb_py.checking(), atb_py.kernel_report() as report:
        y = atb_py.Operation("CubeMatmulOperation")(x.astype(np.float16), weight.astype(np.float16))

    np.testing.assert_array_equal(y, x @ weight.T)
    (kernel,) = report.kernels.values()
    assert kernel.total.cube_macs == (m + 15 * (m % 128 == 1)) * n * k
    assert {core.kind for core in kernel.cores} == {"AIC"}


@pytest.mark.slow
def test_the_cube_tutorial_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (code,) = blocks("cube-matmul.md", "python")
    exec(code, {})
    assert blocks("cube-matmul.md", "text")[-1] in capsys.readouterr().out


@pytest.mark.slow
def test_the_race_tutorial_prints_what_it_shows(tmp_path):
    shutil.copytree(ROOT / "example" / "race", tmp_path / "example" / "race")
    steps = list(zip(blocks("finding-a-race.md", "bash"), blocks("finding-a-race.md", "text"), strict=True))
    assert steps
    for commands, shown in steps:
        script = f'atb-py() {{ "{sys.executable}" -m atb_py "$@"; }}\n{commands}'
        result = subprocess.run(
            ["bash", "-c", script], cwd=tmp_path, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        # The page wraps long lines, and writes "..." for what varies.
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.search(pattern, " ".join(result.stdout.split())), result.stdout
