"""Start a one-file operator: a folder with a working float32 Add and its test."""

import argparse
import re
import shlex
import shutil
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="NAME", type=Path, help="the folder to write; my_op gives MyOpOperation")


def run(arguments: argparse.Namespace) -> None:
    from atb_py._plugins.wrapping import fill

    folder: Path = arguments.folder
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,99}", folder.name):
        raise ValueError(f"'{folder.name}' cannot name an operator; use a letter, then letters, digits or _: my_op")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} exists; choose another name, or remove it first")
    name = re.sub(r"[-_]+", "_", folder.name).rstrip("_")
    stem = "".join(word[0].upper() + word[1:] for word in name.split("_"))
    files = {f"{name}.asc": "new.asc", f"test_{name}.py": "new_test.py"}
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for file, template in files.items():
            (folder / file).write_text(fill(template, Name=stem, name=name), encoding="utf-8")
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    print(f"Wrote {' and '.join(str(folder / file) for file in files)}.")
    print(f"Test it:  python -m pytest {shlex.quote(str(folder))}")
    print(f"Use it:   atb_py.load_operator({str(folder)!r}); atb_py.Operation('{stem}Operation')(x, y)")
