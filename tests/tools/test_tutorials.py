"""The Python in the tutorials that needs no file of the repository runs with the other pages of docs/."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "tutorials" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["add.md", "fused-rms-norm.md"])
def test_listings_are_taken_from_the_sources(page, template, examples):
    sources = [path.read_text() for path in (template.path, *examples.rglob("*.asc"))]
    listings = blocks(page, "cpp")
    assert listings
    assert [listing for listing in listings if not any(listing in source for source in sources)] == []


@pytest.mark.slow
def test_the_rms_norm_tutorial_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    (code,) = blocks("fused-rms-norm.md", "python")
    exec(code, {})
