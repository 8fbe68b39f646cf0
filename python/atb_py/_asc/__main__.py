"""A compiler launcher: runs the command that follows, on rewritten sources."""

import subprocess
import sys

from .command import rewritten

with rewritten(sys.argv[1:]) as command:
    sys.exit(subprocess.call(command))
