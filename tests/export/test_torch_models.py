"""PyTorch models that use our operators, and users' own."""

import os
import sys

import numpy as np
import pytest
from onnxscript import opset18

import atb_py
from atb_py.onnx import ExportError, export
from atb_py.testing._precision import to_array
from support.onnx_models import RUN_ERRORS, assert_same_results, op_types, run_model

torch = pytest.importorskip("torch")
pytest.importorskip("atb_py.torch")
from support import torch_calls  # noqa: E402

pytestmark = pytest.mark.slow
ops = torch.ops.atb_py
BATCH = {0: "batch"}


@torch.library.custom_op("mylib::numpy_sin", mutates_args={"output"}, device_types="cpu")
def numpy_sin(x: torch.Tensor, output: torch.Tensor) -> None:
    np.sin(x.numpy(), out=output.numpy())


@torch.library.custom_op("mylib::scale_and_count", mutates_args={"count"})
def scale_and_count(x: torch.Tensor, count: torch.Tensor, rows: int, *, factor: float = 2.0) -> torch.Tensor:
    count += rows
    return x * factor


scale_and_count.register_fake(lambda x, count, rows, factor=2.0: torch.empty_like(x))
SIN = {"mylib::numpy_sin": lambda x, output: opset18.Sin(x)}


class Model(torch.nn.Module):
    def __init__(self, function, **buffers):
        super().__init__()
        self.function = function
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, *inputs):
        return self.function(*inputs, **dict(self.named_buffers()))


def check(model, examples, others=None, *, written=(), precision="float", **options):
    dynamic_shapes = others and (
        tuple(BATCH if a.shape != b.shape else None for a, b in zip(examples, others, strict=True)),
    )
    exported = export(model, examples, dynamic_shapes=dynamic_shapes, **options)
    for inputs in filter(None, (examples, others)):
        actual, inputs = run_model(exported, *inputs), [x.clone() for x in inputs]
        with torch.no_grad():
            results = model(*inputs)
        expected = [*(() if results is None else torch_calls.as_tuple(results)), *(inputs[i] for i in written)]
        assert_same_results(actual, [to_array(x) for x in expected], precision)
    return exported


def sine_into_zeros(x):
    out = torch.zeros(x.shape)
    numpy_sin(x, out)
    return out


@pytest.mark.parametrize("others", [None, (torch.randn(4, 3),)])
def test_a_sine_written_into_zeros_is_a_single_sin(others):
    model = check(Model(sine_into_zeros), (torch.randn(1, 3),), others, translations=SIN)

    assert op_types(model) == ["Sin"]
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == ("batch" if others else "")


def test_an_operator_without_a_translation_is_named():
    with pytest.raises(ExportError, match=r'\{"mylib::numpy_sin": lambda x, output: ...\}.*returns the new output'):
        export(Model(sine_into_zeros), (torch.randn(1, 3),))


def test_writes_reach_views_and_inputs():
    def forward(x, count):
        y = x + 1
        row = y[0]
        numpy_sin(x[:, :2], y[:, ::2])
        return scale_and_count(y, count, x.shape[0], factor=3.0), row + 0

    translations = SIN | {scale_and_count: lambda x, count, rows, factor: (x * factor, count + rows)}
    inputs = [(torch.randn(rows, 4), torch.tensor([7])) for rows in (3, 5)]

    model = check(Model(forward), *inputs, written=[1], translations=translations)

    assert model.graph.output[-1].name == f"{model.graph.input[1].name}_out"


@pytest.mark.parametrize("atb_domain", [False, True])
def test_in_place_and_out_variants(atb_domain):
    def forward(x, y):
        z, w = torch.empty_like(x), x * 2
        ops.addcustom.out(x, y, out=z)
        ops.addcustom_(w[:, 1:], z[:, :2])
        return ops.addcustom(ops.addcustom_(z, w), x), w

    inputs = [(torch_calls.ints(rows, 3), torch_calls.ints(rows, 3)) for rows in (2, 5)]

    model = check(Model(forward), *inputs, atb_domain=atb_domain)

    assert op_types(model).count("Addcustom") == 4 * atb_domain


def test_a_bfloat16_block_with_parameters_and_pytorchs_own_operators():
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.gamma = torch.nn.Linear(16, 64), torch.nn.Parameter(torch.randn(16))

        def forward(self, x, lengths):
            q = ops.swiglu(self.up(ops.rms_norm(x, self.gamma, 1e-12))).unflatten(1, (2, 16))
            return torch.tanh(ops.attention(q, q, q, lengths, causal=True)).mean(1) * 0.5 + x

    torch.manual_seed(0)
    model, x, lengths = Block().bfloat16().eval(), torch.randn(9, 16).bfloat16(), torch_calls.lengths(2, 3, 4)
    x[1] = 0

    exported = export(model, (x[:5], lengths[:2]), dynamic_shapes={"x": {0: "tokens"}, "lengths": BATCH})

    assert_same_results(run_model(exported, x, lengths), [to_array(model(x, lengths))])


def test_every_operator_of_the_table_exports():
    calls = {name: torch_calls.make_call(name) for name in torch_calls.CALLS}

    def forward(calls):
        results = {}
        for name, call in calls.items():
            returned = getattr(ops, name)(*call.args, **call.kwargs)
            results[name] = torch_calls.written(name, call) if returned is None else torch_calls.as_tuple(returned)
        return [x for group in results.values() for x in group]

    tensors = []
    for call in calls.values():
        call.on(tensors.append)

    def run(*given):
        inputs = (x.clone() for x in given)
        return forward({name: call.on(lambda _: next(inputs)) for name, call in calls.items()})

    check(Model(run), tuple(tensors), precision="quantising")


def test_a_registered_graph_exports_by_its_nodes_or_by_its_own_translation():
    add, offset = atb_py.Operation("AddcustomOperation"), np.arange(3, dtype=np.int32)[None]
    shift = atb_py.torch.register("exported::shift", lambda x: add(add(x, x), offset))
    model, inputs = Model(lambda x: torch.ops.exported.shift_(shift(x))), (torch_calls.ints(1, 3),)

    assert op_types(check(model, inputs)) == ["Add"] * 4
    assert op_types(check(model, inputs, translations={shift: lambda x: x * 2 + offset})).count("Mul") == 2


def test_calls_inside_branches_and_composite_operators():
    library = torch.library.Library("composite", "DEF")
    library.define("twice(Tensor x) -> Tensor")
    library.impl("twice", lambda x: ops.sin(ops.sin(x)), "CompositeImplicitAutograd")
    model = Model(lambda x: torch.cond(x.sum() > 0, torch.ops.composite.twice, lambda x: ops.cos(x), (x,)))

    exported = check(model, (torch.rand(2, 3),))

    x = -torch.rand(2, 3)
    assert_same_results(run_model(exported, x), [x.cos().numpy()])


def test_one_example_for_two_inputs_leaves_them_apart():
    x, y = torch_calls.ints(2, 3)

    model = export(Model(ops.addcustom), (x, x))

    np.testing.assert_array_equal(run_model(model, x, y)[0], x + y)


def test_a_tiny_epsilon_survives():
    check(Model(lambda x: ops.sin(x) / (x + 1e-9)), (torch.zeros(3),))


def test_state_is_refused():
    total = torch_calls.ints(3)

    with pytest.raises(ExportError, match=r"updates its tensor total.*make the tensor an input"):
        export(Model(lambda x, total: ops.addcustom_(total, x) + 1, total=total), (torch_calls.ints(3),))
    with pytest.raises(ExportError, match="make the tensor an input"):
        export(Model(lambda x: ops.addcustom_(total, x) + 1), (torch_calls.ints(3),))


def test_an_operation_that_pytorch_cannot_see_is_refused():
    with pytest.raises(ExportError, match=r"ElewiseOperation is called directly.*atb_py.torch.register"):
        export(Model(atb_py.functional.sin), (torch.randn(3),))


def test_nothing_of_the_machine_is_in_the_model():
    class Private(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.bias = torch.nn.Parameter(
                torch.frombuffer(bytearray(b"Not for customers...12345678"), dtype=torch.float32)[5:]
            )

        def forward(self, x):
            """Not for customers."""
            return (
                torch.cond(x.sum() > 0, lambda x: ops.sin(x) * 2, lambda x: x + 1, (x,)) + self.bias
            )  # Not for customers.

    model = check(Private(), (torch.randn(2),), atb_domain=True)

    content = model.SerializeToString()
    assert not [
        x for x in ("customers", "Private", ".py", os.path.dirname(__file__), sys.prefix) if x.encode() in content
    ]


def test_a_negative_index_fails_in_our_operators_and_in_pytorchs():
    def forward(ours, theirs, table):
        return ops.take(table, ours) + torch.nn.functional.embedding(theirs, table) + table.index_select(0, theirs)

    good, bad = torch.tensor([0, 2]), torch.tensor([0, -1])

    model = check(Model(forward, table=torch.randn(3, 2)), (good, good))

    for inputs in ((bad, good), (good, bad)):
        with pytest.raises(RUN_ERRORS):
            run_model(model, *inputs)


def test_the_classes_of_pytorchs_operators_are_checked():
    def forward(hot, targets, bag, table):
        nn = torch.nn.functional
        return nn.one_hot(hot, 5), nn.cross_entropy(table, targets, ignore_index=-7), nn.embedding_bag(bag, table)

    good = torch.tensor([4, 0]), torch.tensor([1, -7, 0]), torch.tensor([[0, 2]])

    model = check(Model(forward, table=torch.randn(3, 2)), good)

    for position, bad in ((0, [-1, 0]), (0, [5, 0]), (1, [1, -1, 0]), (2, [[0, -1]])):
        with pytest.raises(RUN_ERRORS):
            run_model(model, *good[:position], torch.tensor(bad), *good[position + 1 :])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.int32])
def test_the_tails_of_pytorchs_functions(dtype):
    functions = [torch.sigmoid, torch.log1p, torch.expm1]
    functions += [torch.nn.functional.silu, torch.nn.functional.logsigmoid] * dtype.is_floating_point
    sizes = torch.tensor([0, 1e-20, 1e-7, 3e-4, 0.3, 0.5, 1, 6, 20, 60, *[torch.inf] * dtype.is_floating_point])
    x = torch.cat((sizes, -sizes)).to(dtype)

    model = export(Model(lambda x: [function(x) for function in functions]), (x,))

    for actual, function in zip(run_model(model, x), functions, strict=True):
        expected = function(x.double()).to(function(x).dtype)
        tolerance = 8 * torch.finfo(expected.dtype).eps
        np.testing.assert_allclose(actual.astype(np.float64), expected.double(), rtol=tolerance)


def checked_sum(x):
    torch._check(x.shape[0] <= 10)
    return x.sum(0)


@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (lambda x: torch.stack([piece.sum(0) for piece in x.split(4)]), 12),
        (lambda x: x.narrow(0, 1, 4), 3),
        (lambda x: x.narrow(0, -4, 2), 3),
        (checked_sum, 11),
    ],
    ids=["split", "narrow", "narrow_from_the_end", "check"],
)
def test_a_size_that_pytorch_treats_otherwise_fails(function, rows):
    model = check(Model(function), (torch.randn(8, 3),), (torch.randn(7, 3),))

    with pytest.raises(RUN_ERRORS):
        run_model(model, torch.randn(rows, 3))


def test_a_registered_operator_in_a_branch_with_dynamic_sizes():
    sine = atb_py.torch.register("exported::branch_sine", lambda x: atb_py.functional.sin(x))
    model = Model(lambda x: torch.cond(x.sum() > 0, lambda x: sine(x), lambda x: ops.cos(x), (x,)))

    check(model, (torch.rand(4, 3),), (-torch.rand(5, 3),))


def test_a_size_that_takes_another_branch_fails():
    def forward(x):
        y = x.view(-1, 2, 2).transpose(0, 1).reshape(2, -1)  # PyTorch guards this too, but it serves every size.
        return y + 1 if x.shape[0] < 9 and x.shape[0] % 2 == 1 else y - 1

    model = check(Model(forward), (torch.randn(3, 4),), (torch.randn(1, 4),))

    for rows in (2, 9):
        with pytest.raises(RUN_ERRORS, match=r"the model was traced for .*shape\[0\]"):
            run_model(model, torch.randn(rows, 4))


@pytest.mark.parametrize(("traced", "other"), [(3, 1), (1, 3)])
def test_a_branch_counts_even_if_pytorch_has_made_the_same_test(traced, other):
    def forward(x):
        y = x.view(-1, 2, 2).transpose(0, 1).reshape(2, -1)
        return y + 1 if x.shape[0] == 1 else y - 1

    model = export(Model(forward), (torch.randn(traced, 4),), dynamic_shapes=((BATCH,),))

    with pytest.raises(RUN_ERRORS, match="the model was traced for"):
        run_model(model, torch.randn(other, 4))


def test_a_short_cut_that_a_library_has_for_one_token_does_not_count():
    sdpa = pytest.importorskip("transformers.integrations.sdpa_attention")

    def forward(x):
        heads = x[None, None]
        return sdpa.sdpa_attention_forward(torch.nn.Module(), heads, heads, heads, None)[0]

    check(Model(forward), (torch.randn(3, 8),), (torch.randn(1, 8),))


@pytest.mark.filterwarnings("ignore:.*The axis name")
def test_sizes_outside_a_dim_or_unequal_under_one_name_fail():
    batch = {0: torch.export.Dim("batch", min=2, max=8)}
    module = Model(lambda x, y: (x, y.sin() if x.shape[0] > 1 else y))
    model = export(module, (torch.randn(3), torch.randn(3)), dynamic_shapes=((batch, batch),))

    x = torch.randn(8)
    assert_same_results(run_model(model, x, x), [x.numpy(), x.sin().numpy()])
    for sizes in ((1, 1), (9, 9), (2, 3)):
        with pytest.raises(RUN_ERRORS):
            run_model(model, *map(torch.randn, sizes))


def test_the_name_of_an_update_leaves_that_of_an_input():
    class Update(torch.nn.Module):
        def forward(self, x, x_out):
            return x.add_(x_out) * 2

    model = check(Update(), (torch.randn(3), torch.randn(3)), written=[0])

    assert [x.name for x in (*model.graph.input, model.graph.output[-1])] == ["x", "x_out", "x_out_"]
