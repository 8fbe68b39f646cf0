"""Compile Ascend C programs (.asc) and C++ against the SDK.

usage: atb-py cc [--check] FILE... [-o OUT] [OPTION...]

  --check   run every <<<>>> launch of these files under the checker
  -v        also show the commands

Other options, such as -I, -D, -g, -O0, -c and -shared, go to the C++ compiler, which CXX may name; so does CXXFLAGS.
The defaults are -std=c++17 -O2. The program finds the SDK's libraries with no variable set.
"""

import os
import sys
from pathlib import Path

from atb_py._asc import SOURCE_SUFFIXES

PASS_THROUGH = True

_NO_LINK = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only")
_DEVICE_ONLY = ("--npu-arch", "--npu-soc", "--cce-", "--asc-")


def run(words: list[str]) -> int:
    import subprocess

    from atb_py._asc.command import expand_response_files, read_unit, rewritten, split
    from atb_py._build import compiler, programs, sdk
    from atb_py._build.output import staged

    if "-h" in words or "--help" in words:
        print(__doc__, end="")
        return 0
    words = expand_response_files(words, os.curdir)[0]
    pairs = [(option, value) for option, value in split(words) if not option.startswith(_DEVICE_ONLY)]
    pairs = [(option, value) for option, value in pairs if (option, value) != ("-x", "asc")]
    options = {option for option, _ in pairs}
    inputs = [value for option, value in pairs if option == ""]
    if not inputs:
        print("atb-py cc: error: no input file; use: atb-py cc [--check] FILE... -o OUT", file=sys.stderr)
        return 2
    _require_files(inputs)
    if "--check" in options and all(path.endswith((".o", ".a", ".so")) for path in inputs):
        _require_checked(inputs)

    safeguards = () if compiler.is_clang() else compiler.GCC_SAFEGUARDS
    command = [*programs.find_compiler(), *sdk.compile_flags(), *safeguards, "-fPIC", *programs.user_flags()]
    command += ["-DATB_PY_CHECK" if word == "--check" else word for pair in pairs for word in pair if word]
    if options.isdisjoint(_NO_LINK):
        command += sdk.link_flags()
    sources = [path for path in inputs if path.endswith(SOURCE_SUFFIXES)]
    _require_outputs(pairs, [*inputs, *(header for path in sources for header in read_unit(path, command))])

    def call(words: list[str]) -> int:
        with rewritten(words) as final:
            return subprocess.call(final)

    if options & {"-M", "-MM"} and options.isdisjoint({"-o", "-MF"}):
        status = max(
            (call([word for word in command if word == path or word not in inputs]) for path in inputs), key=abs
        )
    else:
        status = staged(command, call)
    return status if status >= 0 else 128 - status


def _require_files(inputs: list[str]) -> None:
    for path in inputs:
        if not path.startswith("@") and not os.path.isfile(path):
            raise ValueError(f"{path} is a folder; name the files in it" if os.path.isdir(path) else f"no file {path}")


def _require_checked(objects: list[str]) -> None:
    """A source that was compiled with --check calls WatchHostMemory."""
    contents = [Path(path).read_bytes() for path in objects if not path.startswith("@")]
    if any(b"BoundKernel" in each for each in contents) and not any(b"WatchHostMemory" in each for each in contents):
        raise ValueError("--check acts on sources, and these objects were compiled without it; give it then too")


def _require_outputs(pairs: list[tuple[str, str]], inputs: list[str]) -> None:
    """The compiler sees copies, so it cannot tell that an output would overwrite a source."""
    is_text = any(option == "-E" for option, _ in pairs)
    for option, output in (pair for pair in pairs if pair[0] in ("-o", "-MF")):
        if not output:
            raise ValueError(f"{option} needs the name of the output after it")
        if not os.path.isfile(output):
            continue
        if any(os.path.exists(path) and os.path.samefile(path, output) for path in inputs):
            raise ValueError(f"{output} is both an input and the output; give {option} another name")
        if output.endswith((*SOURCE_SUFFIXES, ".h", ".hpp")) and not is_text:
            raise ValueError(f"{output} is a source, which {option} would write over; give {option} another name")
