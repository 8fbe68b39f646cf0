"""Tests that need a process of their own."""

import os
import subprocess
import sys
import textwrap


def run_python(code, *, timeout=120, **environment):
    """Run ``code`` in a new interpreter with these further environment variables, and return what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def diagnostics(printed):
    """What a compiler printed, less what the linker says of a sanitizer's own library."""
    return "".join(line for line in printed.splitlines(keepends=True) if "libasan.so" not in line)
