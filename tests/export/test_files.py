"""What a model's file holds: its names, nothing of the machine, and all of it or none."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxscript import opset18

import atb_py
from atb_py import functional as fn
from atb_py.onnx import export, save
from support import f32, run_python
from support.onnx_cases import f, h
from support.onnx_models import check_export, run_model


@pytest.mark.parametrize("atb_domain", [False, True])
@pytest.mark.parametrize(
    "names",
    [("x", "x", "x_"), ("", "output0", "output0_"), ("a", "a_out", "constant0"), ("val_0", "val_1", "val_2")],
    ids=str,
)
def test_no_two_tensors_share_a_name(names, atb_domain):
    weight = h(3)

    def function(a, b, c):
        difference = fn.subtract(a, b)
        fn.add(a, weight, out=a)
        return difference, fn.multiply(difference, c), difference

    inputs = list(h(3, 3))
    model = check_export(atb_py.graph(function, inputs=names), inputs, atb_domain=atb_domain)

    given = [value.name for value in (*model.graph.input, *model.graph.output, *model.graph.initializer)]
    assert len(set(given) - {""}) == 8
    assert all(name == given[i] for i, name in enumerate(names) if name and name not in names[:i])


def test_only_the_elements_of_a_captured_view_are_stored():
    memory = np.frombuffer(b"Not for customers. Sixteen bytes", f32).copy()
    view = memory[5:]

    content = export(atb_py.graph(lambda x: fn.add(x, view)), [f(3)]).SerializeToString()

    assert view.tobytes() in content
    assert b"customers" not in content


def test_the_notes_of_a_subgraph_are_removed():
    def branch(value):
        node = onnx.helper.make_node("Constant", [], ["chosen"], value_floats=[value], doc_string=__file__)
        output = onnx.helper.make_tensor_value_info("chosen", onnx.TensorProto.FLOAT, [1], doc_string=__file__)
        return onnx.helper.make_graph([node], "branch", [], [output], doc_string=__file__)

    def shift(x):
        return x + opset18.If(opset18.ReduceSum(x) > 0, then_branch=branch(1.0), else_branch=branch(-1.0))

    model = export(atb_py.graph(lambda x: fn.sin(x)), [f(2)], translations={"ElewiseOperation": shift}, atb_domain=True)

    assert __file__.encode() not in model.SerializeToString()
    assert run_model(model, np.ones(2, f32))[0].tolist() == [2, 2]


def shifted_by(shift):
    weight = np.full(4096, shift, f32)
    return export(atb_py.graph(lambda x: fn.add(x, weight)), [weight])


def shift_of(path):
    return onnxruntime.InferenceSession(path).run(None, {"x": np.zeros(4096, f32)})[0].mean()


@pytest.mark.parametrize("external_data", [False, True])
def test_a_saved_model_replaces_the_earlier_one(tmp_path, external_data):
    path, model = tmp_path / "model.onnx", shifted_by(3)
    before = model.SerializeToString()
    save(shifted_by(2), path, external_data=external_data)
    path.chmod(0o640)

    save(model, path, external_data=external_data)

    assert (shift_of(path), path.stat().st_mode & 0o777, model.SerializeToString()) == (3, 0o640, before)
    assert (path.stat().st_size < 4096) == external_data
    assert not any(os.fsencode(tmp_path) in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.slow
def test_a_failed_save_leaves_the_earlier_model_whole(tmp_path):
    save(shifted_by(2), tmp_path / "model.onnx", external_data=True)
    save(shifted_by(3), tmp_path / "next.onnx")
    files = sorted(tmp_path.iterdir())

    run_python(
        f"""
        import resource, onnx, pytest, atb_py.onnx
        model = onnx.load({str(tmp_path / "next.onnx")!r})
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
        for external_data in (False, True):
            with pytest.raises(OSError):
                atb_py.onnx.save(model, {str(tmp_path / "model.onnx")!r}, external_data=external_data)
        """
    )

    assert (shift_of(tmp_path / "model.onnx"), sorted(tmp_path.iterdir())) == (2, files)
