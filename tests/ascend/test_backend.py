import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import atb_py
from atb_py.cli import main
from support import assert_close, run_python

pytestmark = pytest.mark.usefixtures("release")

ADD = ("ElewiseOperation", {"elewiseType": "ELEWISE_ADD"})
X = np.arange(48, dtype=np.float16).reshape(3, 16) / 16


def symbols(library, which):
    listing = subprocess.run(["nm", "-DC", which, library], capture_output=True, text=True, check=True).stdout
    return {line[19:] for line in listing.splitlines()}


def test_nothing_but_the_public_interface_is_taken_from_the_installation():
    ours = [atb_py._core.__file__, *atb_py.sdk_path().glob("lib/*.so")]
    needed = set().union(*(symbols(library, "--undefined-only") for library in ours))
    defined = set().union(*(symbols(library, "--defined-only") for library in ours))

    assert any(name.startswith("atb::CreateContext") for name in needed)
    assert not [name for name in needed - defined if "atb_py::" in name or "Mki::" in name or "AtbPy" in name]


def test_every_operator_agrees_with_the_host_build(release, capsys):
    status = main(["compare", "--against", os.environ["ATB_PY_HOST_RECORD"]])

    skipped = {line.split()[1][:-1] for line in capsys.readouterr().out.splitlines() if line.startswith("skipped ")}
    lacking = {"Addcustom", "Elewise/scale", "Elewise/tanh", "RingMLA/first", "RingMLA/later"}
    assert (status, skipped) == (0, lacking if release == "old" else set())


@pytest.mark.usefixtures("old_release")
@pytest.mark.parametrize(
    ("name", "param", "what"),
    [
        ("Addcustom", {}, "this operator; write it with `atb-py export addcustom.*ATB_PY_CUSTOM_OPS"),
        ("RingMLA", {"headNum": 2}, "this operator; install a later release"),
        ("Elewise", {"elewiseType": "ELEWISE_MULS", "mulsParam": {"varAttr": 2}}, "the field mulsParam.varAttr"),
        ("Elewise", {"elewiseType": "ELEWISE_TANH"}, "ELEWISE_TANH for elewiseType"),
        ("RmsNorm", {"layerType": 3, "postNormParam": {"hasBias": True}}, "the field postNormParam.hasBias"),
    ],
)
def test_what_the_release_lacks_is_named(name, param, what):
    with pytest.raises(atb_py.InvalidParamError, match=f"^{name}Operation: the installed ATB lacks {what}"):
        atb_py.Operation(f"{name}Operation", param)


@pytest.mark.usefixtures("old_release")
def test_a_launch_mode_that_the_release_lacks_is_refused():
    context = atb_py.Context()

    with pytest.raises(atb_py.InvalidParamError, match="lacks GRAPH_LAUNCH_MODE"):
        context.set_launch_mode("GRAPH_LAUNCH_MODE")

    assert context.get_launch_mode() == atb_py.LaunchMode.KERNEL_LAUNCH_MODE


@pytest.mark.usefixtures("current_release")
def test_custom_operators_are_bound_with_their_parameters_and_names():
    fused = atb_py.Operation("FusedRmsNormOperation", {"epsilon": 0.5})
    total = 2 * X.astype(np.float64)

    y, _ = fused(X, X, np.ones(16, np.float16))

    assert_close(y, total / np.sqrt((total**2).mean(-1, keepdims=True) + 0.5))
    assert [role.name for role in fused.inputs] == ["x", "residual", "gamma"]
    assert atb_py.Operation(atb_py.AddcustomParam())(*[np.array([3], np.int32)] * 2).tolist() == [6]


def test_a_refusal_names_the_operation_the_stage_and_the_log():
    with pytest.raises(atb_py.InvalidParamError, match=r"^SplitOperation: ATB refused the parameter.*its log"):
        atb_py.Operation("SplitOperation", {"splitNum": 4})
    with pytest.raises(atb_py.InvalidDtypeError, match=r"^ElewiseOperation: InferShape failed; ATB gives .*its log"):
        atb_py.Operation(*ADD)(X, X.astype(np.int32))
    with pytest.raises(atb_py.InvalidParamError, match="axes has 257 items; ATB takes at most 256"):
        atb_py.Operation("SoftmaxOperation", {"axes": [0] * 257})


def test_a_parameter_may_list_more_than_fits_inline():
    lists = {name: [1] * 70 for name in ("m", "n", "k", "lda", "ldb", "ldc", "strideA", "strideB", "strideC")}
    x = np.arange(70, dtype=np.float16) % 9

    assert atb_py.Operation("SoftmaxOperation", {"axes": list(range(200))}).param["axes"] == list(range(200))
    assert atb_py.Operation("StridedBatchMatmulOperation", {"batch": 70} | lists)(x, x).tolist() == (x * x).tolist()


def wide_graph(count):
    add = atb_py.Operation(*ADD)
    return atb_py.graph(lambda *xs: [add(x, xs[0]) for x in xs], inputs=[f"x{i}" for i in range(count)])


def test_graphs_may_have_more_tensors_than_fit_inline():
    inner = wide_graph(254)
    outer = atb_py.graph(lambda *xs: inner(xs[0].reshape(2, 1), *xs[1:]), inputs=[f"x{i}" for i in range(254)])

    for graph, width in [(inner, 2), (inner, 3), (outer, 2), (outer, 2)]:
        results = graph(*(np.full(width, i + 1, np.int32) for i in range(254)))
        assert [result.max() for result in results] == list(range(2, 256))


def test_a_reshape_beyond_the_inline_inputs_is_refused():
    inner = wide_graph(70)

    with pytest.raises(atb_py.InvalidGraphError, match="only a node's first 64 inputs"):
        atb_py.graph(lambda x: inner(*[x] * 69, x.reshape(-1)))(X[0])


@pytest.mark.parametrize("device", [0, 1])
def test_another_thread_may_use_and_release_handles(device):
    def make():
        atb_py.set_device(1)
        stream, x = atb_py.Stream(), atb_py.Tensor(X)
        made.append((stream, atb_py.Context(stream), atb_py.Event(), x, atb_py.Tensor.empty(x.desc)))

    def use():
        if device:
            atb_py.set_device(2)
        stream, context, event, x, z = made.pop()
        add, pack = atb_py.Operation(*ADD), atb_py.VariantPack([x, x], [z])
        add.setup(pack, context)
        add.execute(pack, None, context)
        event.record(stream)
        stream.synchronize()
        results.append((z.numpy(), atb_py.get_device()))

    made, results = [], []
    for work in (make, use, make, made.clear):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()

    np.testing.assert_array_equal(results[0][0], 2 * X)
    assert results[0][1] == 2 * device


def test_a_host_array_is_not_written_behind_an_event_that_may_never_come():
    add, event, stream, other = atb_py.Operation(*ADD), atb_py.Event(), atb_py.Stream(), atb_py.Stream()
    context, pack = atb_py.Context(stream), atb_py.VariantPack([X, X], [np.zeros_like(X)])
    add.setup(pack, context)
    stream.wait_event(event)

    with pytest.raises(atb_py.InvalidTensorError, match=r"use an atb_py\.Tensor"):
        add.execute(pack, None, context)
    event.record(other)
    stream.synchronize()
    add.execute(pack, None, context)

    np.testing.assert_array_equal(pack.outputs[0], 2 * X)


def test_another_library_may_have_started_the_runtime():
    printed = run_python("""
        import ctypes, atb_py
        assert ctypes.CDLL(None).aclInit(None) == 0
        print(atb_py.Tensor([1, 2]).numpy())
    """)

    assert printed == "[1 2]\n"


@pytest.mark.parametrize("tool", [atb_py.Profiler, atb_py.checking, atb_py.kernel_report])
def test_the_hosts_tools_say_that_they_need_it(tool):
    with pytest.raises((RuntimeError, ValueError), match="the host backend"), tool():
        pass


def test_the_hosts_commands_say_that_they_need_it(tmp_path, capsys):
    source = Path(__file__).parents[2] / "example/operators/fused_rms_norm"

    with pytest.raises(atb_py.CompileError, match="host build"):
        atb_py.load_operator(source)
    for words in (
        ["export", "addcustom", "--to", tmp_path],
        ["cc", source / "fused_rms_norm.asc", "-o", tmp_path / "x"],
    ):
        assert main(list(map(str, words))) == 1
        assert "host build" in capsys.readouterr().err
    assert (main(["env"]), main(["info"])) == (1, 0)
    assert "source the set_env.sh of CANN" in capsys.readouterr().err


def import_error(libraries):
    environment = os.environ | {"LD_LIBRARY_PATH": libraries, "LD_PRELOAD": ""}
    return subprocess.run(
        [sys.executable, "-c", "import atb_py"], env=environment, capture_output=True, text=True
    ).stderr


def test_a_missing_library_names_the_cure():
    message = import_error(os.environ["ASCEND_HOME_PATH"] + "/lib64").splitlines()[-1]

    assert "libatb.so" in message
    assert "source the set_env.sh of CANN, and that of ATB with --cxx_abi=1" in message
    assert os.environ["ATB_HOME_PATH"] in message


def test_the_other_abi_names_the_cure(tmp_path):
    library = Path(os.environ["ATB_HOME_PATH"], "lib/libatb.so").read_bytes()
    tagged = b"GetAtbVersionB5cxx11Ev"
    (tmp_path / "libatb.so").write_bytes(library.replace(tagged, b"GetAtbVersionEv".ljust(len(tagged), b"\0")))

    message = import_error(f"{tmp_path}:{os.environ['LD_LIBRARY_PATH']}").splitlines()[-1]

    assert "C++ string ABI" in message
    assert "source ATB's set_env.sh with --cxx_abi=1" in message
