"""Start a one-file operator: a folder with a working float32 Add and its test."""

import argparse
import re
import shlex
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="NAME", type=Path, help="the folder to write; my_op gives MyOpOperation")


def run(arguments: argparse.Namespace) -> None:
    from atb_py._plugins import transaction
    from atb_py._plugins.wrapping import fill

    folder: Path = arguments.folder
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,99}", folder.name):
        raise ValueError(f"'{folder.name}' cannot name an operator; use a letter, then letters, digits or _: my_op")
    taken = ValueError(f"{folder} exists; choose another name, or remove it first")
    if folder.exists() and not folder.is_dir():
        raise taken
    name = re.sub(r"[-_]+", "_", folder.name).rstrip("_")
    stem = "".join(word[0].upper() + word[1:] for word in name.split("_"))
    files = {f"{name}.asc": "new.asc", f"test_{name}.py": "new_test.py"}

    def plan() -> dict[Path, bytes]:
        if any(folder.iterdir()):
            raise taken
        return {folder / file: fill(template, Name=stem, name=name).encode() for file, template in files.items()}

    transaction.write(folder, plan)
    print(f"Wrote {' and '.join(str(folder / file) for file in files)}.")
    print(f"Test it:  python -m pytest {shlex.quote(str(folder))}")
    print(f"Use it:   atb_py.load_operator({str(folder)!r}); atb_py.Operation('{stem}Operation')(x, y)")
