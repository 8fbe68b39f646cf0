"""Importing this package registers its operators as ``torch.ops.ascend_ops.*``."""

from pathlib import Path

from atb_py.torch import load_extension

ops = load_extension(Path(__file__).with_name("_C.so"), name=__name__)
