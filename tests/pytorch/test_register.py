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


def doubled_sine(x):
    return f.sin(f.add(x, x, out=x))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "function",
    [doubled_sine, atb_py.graph(doubled_sine), lambda x: doubled_sine(x.reshape(-1))],
    ids=["function", "graph", "view"],
)
def test_a_write_that_the_schema_hides_is_refused_before_it_lands(function, mode):
    op = register("user::hidden(Tensor x) -> Tensor", function)

    with mode():
        x = torch.ones(3, 5)
        with raises_status("PARAM", r"user::hidden: its function writes to x.*Tensor\(a!\) x"):
            op(x)

    assert (x == 1).all()


def test_hidden_writes_of_an_operation_and_of_pytorch():
    accumulate = atb_py.Operation("LinearOperation", {"hasBias": False, "enAccum": True})
    op, total = register("user::sums(Tensor x, Tensor w, Tensor total) -> Tensor", accumulate), torch.zeros(5, 9)

    with raises_status("PARAM", "writes to total"):
        op(half(5, 24), half(9, 24), total)
    assert not total.any()
    with raises_status("PARAM", "writes to x"):
        register("user::hidden(Tensor x) -> Tensor", lambda x: f.sin(x.mul_(2)))(total)


def test_a_write_is_noticed_after_an_update_of_the_operation():
    product = atb_py.Operation("LinearOperation", {"hasBias": True})
    op = register("user::updated(Tensor x, Tensor w, Tensor last) -> Tensor", lambda *inputs: product(*inputs))
    x, weight, bias, total = half(5, 24), half(9, 24), half(9), torch.zeros(5, 9)
    assert_results(op(x, weight, bias), [x.double() @ weight.double().T + bias])

    product.update({"hasBias": False, "enAccum": True})

    with raises_status("PARAM", "writes to last"):
        op(x, weight, total)
    assert not total.any()


def test_a_graphs_results_are_new_tensors():
    x, weight = torch.randn(4, 6), torch.randn(6)
    op = register("user::graph_aliases", lambda x: (x, x.reshape(-1), total := f.add(x, weight), total, weight))

    tensors = [x, weight, *op(x)]

    assert_results(tensors[2:], [x, x.flatten(), x + weight, x + weight, weight])
    assert len({tensor.untyped_storage().data_ptr() for tensor in tensors}) == len(tensors)


def test_results_are_new_tensors():
    x, weight = torch.randn(4, 6), torch.randn(5)

    def function(x, written):
        sine = f.sin(x)
        return x.reshape(-1), sine, sine, f.cos(x).chunk(2)[1], f.cos(x, out=written), weight

    op = register(f"user::aliases(Tensor x, Tensor(a!) written) -> ({', '.join(['Tensor'] * 6)})", function)
    tensors = [x, weight, written := torch.zeros(4, 6), *op(x, written)]

    assert_results(tensors[3:], [x.flatten(), x.sin(), x.sin(), x[2:].cos(), x.cos(), weight])
    assert len({tensor.untyped_storage().data_ptr() for tensor in tensors}) == len(tensors)
    assert not any(tensor.storage_offset() for tensor in tensors)


def test_the_in_place_variant_reads_its_input_to_the_end():
    register("user::late(Tensor x) -> Tensor", lambda x, out=None: f.add(f.sin(x, out=out), x, out=out))
    x = torch.randn(7)
    expected = x.sin() + x

    torch.testing.assert_close(torch.ops.user.late_(x), expected)


def test_the_fake_kernel_takes_the_branch_of_the_real_one():
    op = register("user::widen(Tensor x) -> Tensor", lambda x: f.cast(x, torch.float32) if x.dtype is torch.half else x)

    assert op(half(3)).dtype == op(half(3).to("meta")).dtype == torch.float32


def test_the_number_of_results_is_the_schemas():
    op = register("user::short(Tensor x) -> (Tensor, Tensor)", lambda x: f.sin(x))

    for device in ("cpu", "meta"):
        with raises_status("PARAM", "schema has 2 results, but its function gives 1"):
            op(torch.ones(2, 3, device=device))


@pytest.mark.parametrize("x_requires_grad", [False, True])
@pytest.mark.parametrize("kind", ["function", "graph", "derived"])
def test_a_captured_parameter_does_not_lose_its_gradient(kind, x_requires_grad):
    x, weight = half(3, 16).requires_grad_(x_requires_grad), torch.nn.Parameter(half(16, 16))
    function = (lambda x: f.matmul(x, weight.T * 1)) if kind == "derived" else lambda x: f.linear(x, weight)
    op = register(
        "user::project(Tensor x) -> Tensor",
        atb_py.graph(function) if kind == "graph" else function,
        backward=lambda grad, x: grad @ weight,
    )
    expected = [x.double() @ weight.double().T]

    with raises_status("PARAM", "user::project: its function has captured a tensor that requires grad.*detach"):
        op(x)
    with torch.no_grad():
        assert_results(op(x), expected)
    weight.requires_grad_(False)
    assert_results(op(x), expected)


def test_a_backward_pass_uses_the_backward_of_its_forward_pass():
    def define(factor):
        return register("user::times", lambda x: f.multiply(x, factor), backward=lambda grad, x: grad * factor)

    x = torch.ones(3, requires_grad=True)
    y = define(2.0)(x)
    define(3.0)
    y.sum().backward()

    assert x.grad.tolist() == [2, 2, 2]
