"""Compile Ascend C programs (.asc) and C++ against the SDK.

usage: atb-py cc [--check] FILE... [-o OUT] [OPTION...]

  --check   run every <<<>>> launch of these files under the checker
  -v        also show the commands

Other options, such as -I, -D, -g, -O0, -c and -shared, go to the C++ compiler, which CXX may name; so does CXXFLAGS.
The defaults are -std=c++17 -O2. The program finds the SDK's libraries with no variable set.
"""

import os
import sys

PASS_THROUGH = True

_NO_LINK = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only")
_DEVICE_ONLY = ("--npu-arch", "--npu-soc", "--cce-", "--asc-")


def run(words: list[str]) -> int:
    import subprocess

    from atb_py._asc.command import rewritten, split
    from atb_py._build import compiler, sdk

    if "-h" in words or "--help" in words:
        print(__doc__, end="")
        return 0
    pairs = [(option, value) for option, value in split(words) if not option.startswith(_DEVICE_ONLY)]
    pairs = [(option, value) for option, value in pairs if (option, value) != ("-x", "asc")]
    options = {option for option, _ in pairs}
    inputs = [value for option, value in pairs if option == ""]
    if not inputs:
        print("atb-py cc: error: no input file; use: atb-py cc [--check] FILE... -o OUT", file=sys.stderr)
        return 2
    _require_files(inputs, [value for option, value in pairs if option == "-o"])
    if "--check" in options and all(path.endswith((".o", ".a", ".so")) for path in inputs):
        print("atb-py cc: warning: --check acts on sources; give it when compiling them too", file=sys.stderr)

    safeguards = () if compiler.is_clang() else compiler.GCC_SAFEGUARDS
    command = [*compiler.find_compiler(), *sdk.compile_flags(), *safeguards, "-fPIC", *compiler.user_flags()]
    command += ["-DATB_PY_CHECK" if word == "--check" else word for pair in pairs for word in pair if word]
    if options.isdisjoint(_NO_LINK):
        command += sdk.link_flags()
    with rewritten(command) as final:
        status = subprocess.call(final)
    return status if status >= 0 else 128 - status


def _require_files(inputs: list[str], outputs: list[str]) -> None:
    """The compiler sees copies, so it cannot tell that the output would overwrite a source."""
    if "" in outputs:
        raise ValueError("-o needs the name of the output after it")
    for path in inputs:
        if not path.startswith("@") and not os.path.isfile(path):
            raise ValueError(f"{path} is a folder; name the files in it" if os.path.isdir(path) else f"no file {path}")
        if any(os.path.exists(output) and os.path.samefile(path, output) for output in outputs):
            raise ValueError(f"{path} is both an input and the output; give -o another name")
