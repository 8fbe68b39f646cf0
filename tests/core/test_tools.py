"""The profiler, the command line and the import."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import atb_py
from atb_py.cli import main
from support import run_python


@pytest.mark.host_only
def test_profiler_sees_each_node(add, ints, tmp_path):
    inner = atb_py.graph(lambda x: add(x, x), name="inner")
    outer, x = atb_py.graph(lambda x: add(inner(x), x), name="outer"), ints(100)

    with atb_py.Profiler() as profiler:
        outer(x)
        with atb_py.Profiler() as second:
            outer(x)
    outer(x)
    profiler.save_chrome_trace(tmp_path / "trace.json")

    assert [(event.root, event.node) for event in profiler.events] == [("outer", "0/0"), ("outer", "1")] * 2
    assert second.events == profiler.events[2:]
    rows = [line.split()[:4] for line in profiler.table().splitlines()[1:]]
    assert rows == [[node, add.name, "AddcustomKernel", "2"] for node in ("outer/0/0", "outer/1")]
    assert len(profiler.table(limit=1).splitlines()) == 2
    spans = [e for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if e["ph"] == "X"]
    assert [span["dur"] for span in spans] == [event.duration_ns / 1e3 for event in profiler.events]


@pytest.mark.parametrize(
    ("words", "texts"),
    [
        (["info"], ["host", "8 x Ascend910B", atb_py.__version__]),
        (["ops"], atb_py.operators()),
        (["ops", "Addcustom", "--param", '{"addcustomDim": -2}'], ["addcustomDim  -2", "int32"]),
        (["ops", "PagedAttention"], ["Tensors of --param '{", "contextLens (on the host)", "int32[2] = [150, 17]"]),
        (["ops", "AllReduce"], ["""Tensors of --param '{"rank": 0, "rankSize": 2}'"""]),
    ],
)
@pytest.mark.host_only
def test_commands(capsys, words, texts):
    assert main(words) == 0

    printed = capsys.readouterr().out
    assert all(text in printed for text in texts)


@pytest.mark.parametrize("name", atb_py.operators())
def test_every_operator_can_be_shown(capsys, name):
    assert main(["ops", name]) == 0

    printed = capsys.readouterr().out
    assert printed.startswith(name)
    assert ("defaults are refused" in printed) == (name == "LinearSparseOperation")


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["ops", "AddcustumOperation"], "did you mean AddcustomOperation"),
        (["ops", "Addcustom", "--param", "{"], "not valid JSON"),
        (["ops", "Addcustom", "--param-file", "absent.json"], "absent.json"),
    ],
)
def test_errors_are_one_line(capsys, words, text):
    assert main(words) == 1

    captured = capsys.readouterr()
    assert (captured.out, captured.err.count("\n")) == ("", 1)
    assert text in captured.err


def test_env_points_at_the_sdk():
    script = 'set -u; eval "$("$0" -m atb_py env)"; echo "$ATB_HOME_PATH"; echo "$ASCEND_HOME_PATH"'

    atb, ascend = map(Path, subprocess.check_output(["bash", "-c", script, sys.executable], text=True).splitlines())

    assert (atb / "include/atb/atb_infer.h").is_file()
    assert (atb / "lib/libatb.so").is_file()
    assert (ascend / "lib64/libascendcl.so").is_file()


def test_import_needs_no_optional_package_and_starts_no_thread():
    run_python("""
        import os, sys, numpy
        threads = len(os.listdir("/proc/self/task"))
        import atb_py
        assert not {"torch", "onnx", "ml_dtypes"} & sys.modules.keys()
        assert len(os.listdir("/proc/self/task")) == threads
        """)


@pytest.mark.slow
def test_the_package_works_when_the_host_cannot_read_the_device():
    arguments = ["-q", "-x", "-m", "not slow", "-p", "no:cacheprovider", str(Path(__file__).parent)]

    run_python(
        f"""
        import sys, atb_py, pytest
        assert not atb_py.backend_info().borrows_host_memory
        sys.exit(pytest.main({arguments}))
        """,
        timeout=600,
        ATB_OPAQUE_DEVICE="1",
    )
