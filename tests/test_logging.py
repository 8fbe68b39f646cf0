import pytest

from support import run_python

PROGRAM = """
    import numpy as np, atb_py
    add, x = atb_py.Operation("AddcustomOperation"), np.ones(3, np.int32)
    add(x, x)
    try:
        add(x, x.astype(np.int64))
    except atb_py.AtbError:
        pass
"""


@pytest.mark.parametrize(
    ("variables", "has_launches", "has_errors"),
    [
        ({}, False, True),
        ({"ASCEND_GLOBAL_LOG_LEVEL": "1"}, True, True),
        ({"ASCEND_GLOBAL_LOG_LEVEL": "1", "ASCEND_MODULE_LOG_LEVEL": "GE=0:OP=4"}, False, False),
    ],
)
def test_the_level_selects_what_the_log_file_gets(tmp_path, variables, has_launches, has_errors):
    printed = run_python(PROGRAM, ASCEND_PROCESS_LOG_PATH=str(tmp_path), **variables)

    log = "".join(path.read_text() for path in tmp_path.glob("atb/atb_*.log"))
    assert printed == ""
    assert ("launches Addcustom" in log, "y is int64" in log) == (has_launches, has_errors)


def test_the_log_can_go_to_standard_output():
    assert "y is int64" in run_python(PROGRAM, ASCEND_SLOG_PRINT_TO_STDOUT="1")
