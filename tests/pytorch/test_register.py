"""Users' operations, graphs and functions as PyTorch operators."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import atb_py
from atb_py import functional as f
from atb_py.torch import register
from support import raises_status
from support.torch_calls import assert_results, half, ints, make_call

add = atb_py.Operation("AddcustomOperation")


def add3(x, y, z):
    return add(add(x, y), z)


@pytest.mark.parametrize("operation", [add3, atb_py.graph(add3)], ids=["function", "graph"])
def test_a_graph_gets_all_three_forms(operation):
    x, y, z = ints(3, 4, 5)
    wanted, out = x + y + z, torch.zeros_like(x)

    op = register("user::add3", operation)

    assert str(op.default._schema) == "user::add3(Tensor x, Tensor y, Tensor z) -> Tensor"
    assert torch.equal(op(x, y, z), wanted)
    assert torch.equal(op(x, y, z, out=out), wanted)
    assert torch.equal(torch.ops.user.add3_(x, y, x), 2 * (wanted - y - z) + y)


def test_an_operation_keeps_its_parameter_until_registered_again():
    x = half(3, 4)
    operation = atb_py.Operation("SoftmaxOperation", {"axes": [0]})
    register("user::soft", operation)

    operation.update({"axes": [1]})
    assert_results(torch.ops.user.soft(x), [x.double().softmax(0)])
    register("user::soft", operation)
    assert_results(torch.ops.user.soft(x), [x.double().softmax(1)])
    with raises_status("PARAM", r"is registered as user::soft\(Tensor x\)"):
        register("user::soft", add)


def test_written_inputs_are_declared():
    call = make_call("reshape_and_cache")
    expected = call.expected()

    op = register("user::store", atb_py.Operation("ReshapeAndCacheOperation"))

    assert op(*call.args) is None
    assert [argument.is_write for argument in op.default._schema.arguments] == [False, False, True, True, False]
    assert_results(call.args[2:4], expected)


def scaled_sine():
    return register(
        "user::scaled_sine(Tensor x, float factor=2.0, *, float frequency=3.0) -> Tensor",
        lambda x, factor, frequency: f.multiply(f.sin(f.multiply(x, frequency)), factor),
        backward=lambda grad, x, factor, frequency: grad * factor * frequency * (frequency * x).cos(),
    )


def test_a_schema_with_numbers_and_a_backward():
    op, x = scaled_sine(), torch.randn(5, requires_grad=True)

    op(x, frequency=0.5).sum().backward()

    torch.testing.assert_close(op(x), 2 * (3 * x).sin())
    torch.testing.assert_close(x.grad, (0.5 * x).cos())
    with raises_status("DIM", r"user::scaled_sine: the output has shape \[2, 5\]; use \[5\]"):
        op(x.detach(), out=torch.zeros(2, 5))


def test_a_backward_must_answer_for_each_tensor():
    op, x = register("user::plus", lambda x, y: f.add(x, y), backward=lambda grad, x, y: grad), torch.randn(3)

    with raises_status("PARAM", "returned 1 gradients.*each of x, y"):
        op(x.requires_grad_(), x).sum().backward()


@pytest.mark.parametrize(
    ("shape_of", "wanted"),
    [
        (lambda x: x.reshape(-1), lambda a, b: a * b),
        (lambda x: f.crop(x, [0, 0], [min(x.shape[0], 500), -1]), None),
        (lambda x: x.reshape(-1) if x.shape[0] > 6 else x, None),
    ],
    ids=["product", "clamp", "rank"],
)
def test_a_size_is_symbolic_or_else_guarded(shape_of, wanted):
    op = register("user::shaped(Tensor x) -> Tensor", atb_py.graph(lambda x: f.negative(shape_of(x))))
    mode, real = FakeTensorMode(shape_env=ShapeEnv()), half(5, 7)
    x = mode.from_tensor(real, static_shapes=False)

    with mode:
        size = op(x).shape[0]

    if wanted is None:
        assert (size, x.shape[0].node.expr) == (op(real).shape[0], 5)
    else:
        assert size.node.expr.free_symbols
        assert size.node.expr == wanted(*x.shape).node.expr


@pytest.mark.parametrize(
    ("name", "operation", "text"),
    [
        ("add3", add3, "use one like 'mylib::add3'"),
        ("user::bad_", add3, "does not end in '_'"),
        ("user::bad", "AddcustomOperation", "needs an atb_py.Operation"),
        ("aten::add", add, "has this operator already"),
        ("atb_py::addcustom", add, "has this operator already"),
        ("user::bad", lambda x: add(x, x.reshape(x.shape)), "give its whole schema"),
        ("user::bad(Tensor x -> Tensor", add3, "cannot be read"),
        ("user::bad(Tensor(a) x) -> Tensor(a)", add3, "must be new tensors"),
        ("user::bad(Tensor[] x) -> Tensor", add3, "no list of them"),
    ],
)
def test_refusals(name, operation, text):
    with raises_status("PARAM", text):
        register(name, operation)

    assert not hasattr(torch.ops.user, "bad")


@pytest.mark.slow
def test_opcheck_and_compiled_backward():
    op, x = scaled_sine(), torch.randn(5, requires_grad=True)
    torch.library.opcheck(op.default, (x, 1.5), {"frequency": 0.5})
    torch.library.opcheck(op.out, (x.detach(),), {"out": torch.zeros(5)})
    torch.library.opcheck(register("user::add3", add3).default, tuple(ints(3, 4, 5)))

    torch.compile(lambda x: op(x).sum(), fullgraph=True, backend="aot_eager")(x).backward()

    torch.testing.assert_close(x.grad, 6 * (3 * x).cos())
