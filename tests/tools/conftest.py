from pathlib import Path

import pytest

from atb_py.cli import main


class Source:
    """A one-file operator as `atb-py new` writes it."""

    def __init__(self, folder):
        assert main(["new", str(folder)]) == 0
        self.folder = folder
        (self.path,) = folder.glob("*.asc")

    def replace(self, old, new):
        text = self.path.read_text(encoding="utf-8")
        assert old in text
        self.path.write_text(text.replace(old, new), encoding="utf-8")
        return self

    def line_of(self, part):
        text = self.path.read_text(encoding="utf-8")
        return text.count("\n", 0, text.index(part)) + 1


@pytest.fixture
def new(tmp_path):
    return lambda name="my_op": Source(tmp_path / name)


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """One that no test edits, so that it is compiled once."""
    return Source(tmp_path_factory.mktemp("template") / "plain_add")


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "example"
