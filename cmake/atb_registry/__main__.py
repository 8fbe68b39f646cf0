"""The commands that Authoring.cmake runs."""

import argparse
import re
import sys
from pathlib import Path

from . import agreement, op_list, ops_info
from .text import ConfigError, read_text

_ENTRY_TEMPLATE = """\
#include "mki/kernel_entry.h"
#include "{source}"
[[maybe_unused]] static const bool atbEntryIsRegistered =
    Mki::RegisterEntry<{function}>("{kernel}", atb_py::ascendc::KernelType::{kind}, {{{keys}}});
"""


def _ops_info(args: argparse.Namespace) -> str:
    return ops_info.to_cpp(ops_info.parse(args.ini))


def _enabled(args: argparse.Namespace) -> str:
    entries = op_list.parse(args.op_list).entries
    return ";".join("/".join(entry[:3]) for entry in entries if entry.enabled)


def _entry(args: argparse.Namespace) -> str:
    keys = re.findall(r"TILING_KEY_IS\s*\(\s*([^)]*?)\s*\)", read_text(args.source))
    # A key that is given by name could be any number.
    literal_keys = keys if all(key[:1].isdigit() for key in keys) else []
    return _ENTRY_TEMPLATE.format(
        source=args.source.name,
        function=args.function,
        kernel=args.kernel,
        kind=args.kind.upper(),
        keys=", ".join(literal_keys),
    )


def _kernels(args: argparse.Namespace) -> str:
    listed = op_list.parse(args.op_list)
    added = [agreement.AddedKernel(*text.split("/")) for text in args.added]
    agreement.check(listed, ops_info.parse(args.ini), added, args.sources)
    return op_list.to_cpp(listed)


def main() -> None:
    commands = {"ops-info": _ops_info, "enabled": _enabled, "entry": _entry, "kernels": _kernels}
    parser = argparse.ArgumentParser(prog="atb_registry")
    parser.add_argument("command", choices=commands)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--source", type=Path)
    for option in ("--ini", "--op-list", "--sources"):
        parser.add_argument(option, type=Path, nargs="*", default=[])
    parser.add_argument("--added", nargs="*", default=[], metavar="OPERATION/KERNEL/TARGET")
    for option in ("--function", "--kernel", "--kind"):
        parser.add_argument(option)
    args = parser.parse_args()
    try:
        text = commands[args.command](args)
    except ConfigError as error:
        sys.exit(str(error))
    if args.output is None:
        print(text, end="")
    else:
        args.output.write_text(text, encoding="utf-8")


main()
