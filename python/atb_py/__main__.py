import sys

from atb_py.cli import main

sys.exit(main())
