"""The DeepSeek-style block, which checks itself against PyTorch."""

import runpy
from pathlib import Path

import pytest


def test_the_block_matches_pytorch(capsys):
    pytest.importorskip("torch")
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "example" / "deepseek_block.py"), run_name="__main__")
    assert "tokens went to the same experts" in capsys.readouterr().out
