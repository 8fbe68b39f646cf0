"""Most tests here need the Ascend build and its stand-in for CANN, which scripts/test_ascend_build.sh provides."""

import os

import pytest


@pytest.fixture
def release():
    if "ATB_PY_STAND_IN" not in os.environ:
        pytest.skip("scripts/test_ascend_build.sh runs this")
    return os.environ["ATB_PY_STAND_IN"]


@pytest.fixture
def old_release(release):
    if release != "old":
        pytest.skip("needs the old release")


@pytest.fixture
def current_release(release):
    if release != "current":
        pytest.skip("needs the current release")
