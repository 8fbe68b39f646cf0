"""The manual's Python examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.checkpoints import SMOLLM2, smollm2_folder

ROOT = Path(__file__).resolve().parents[1]
PAGES = {str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}


def program_of(page):
    """Return the page's examples, each line at its own number, so that a traceback points into the page."""
    lines = [""] * page.count("\n")
    for block in re.finditer(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", page, re.S | re.M):
        start, code = page.count("\n", 0, block.start(1)), block[1].splitlines()
        lines[start : start + len(code)] = code
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(name for name, page in PAGES.items() if program_of(page).strip()))
def test_examples_run(name, tmp_path):
    program = program_of(PAGES[name])
    if SMOLLM2 in program:
        smollm2_folder()
    (tmp_path / "page.py").write_text(program)

    runner = ["-m", "atb_py", "run"] if re.search(r"^import torch_(npu|atb)", program, re.M) else []

    result = subprocess.run(
        [sys.executable, *runner, "page.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )

    assert result.returncode == 0, f"page.py stands for {name}\n{result.stdout}{result.stderr}"


def test_links_lead_to_files():
    broken = [
        f"{name}: {target}"
        for name, page in PAGES.items()
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"```.*?```|`[^`\n]*`", "", page, flags=re.S))
        if not ((ROOT / name).parent / target).exists()
    ]

    assert broken == []
