"""Every function in atb_py.functional has an example, and the example is true."""

import doctest

import ml_dtypes
import numpy as np
import pytest

import atb_py
from atb_py import functional


@pytest.mark.parametrize("name", functional.__all__)
def test_docstring_example(name):
    names = {**vars(functional), "np": np, "ml_dtypes": ml_dtypes, "atb_py": atb_py}
    example = doctest.DocTestParser().get_doctest(getattr(functional, name).__doc__, names, name, None, 0)

    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)

    assert attempted > 0
    assert failed == 0
