"""What an operation refuses makes its exported model fail, with all of ONNX Runtime's optimisations on."""

import itertools

import numpy as np
import pytest

import atb_py
from atb_py import functional as fn
from atb_py.onnx import ExportError, export
from support import f16, f32, i32
from support.onnx_cases import CASES, h, ints, make_case, vector
from support.onnx_models import RUN_ERRORS, check_agreement, run_model, session_for

pytestmark = pytest.mark.host_only  # The refusals are those of our own kernels.
both_forms = pytest.mark.parametrize("atb_domain", [False, True])


def is_index(x):
    return isinstance(x, list) or (isinstance(x, np.ndarray) and x.dtype.kind in "iu" and x.itemsize >= 4)


def with_indices(label):
    return any(map(is_index, make_case(label, 5)[2]))


def other_values(values):
    """Yield copies with one entry changed."""
    limits = np.iinfo(values.dtype)
    for position in {0, values.size // 2, values.size - 1}:
        own, neighbour = int(values.flat[position]), int(values.flat[position - 1])
        for value in {-2, -1, 0, own - 1, own + 1, own + 30, neighbour, limits.min, limits.max}:
            if limits.min <= value <= limits.max:
                changed = values.copy()
                changed.flat[position] = value
                yield changed


@pytest.mark.slow
@pytest.mark.parametrize("label", list(filter(with_indices, CASES)))
def test_other_indices_and_lengths_are_refused_or_matched(label):
    operation, precision, inputs = make_case(label, 5)
    model = export(operation, inputs)
    session = session_for(model)

    for index, (role, x) in enumerate(zip(operation.inputs, inputs, strict=True)):
        for values in other_values(np.asarray(x, getattr(x, "dtype", role.dtypes[0]))) if is_index(x) else ():
            check_agreement(operation, model, [*inputs[:index], values, *inputs[index + 1 :]], precision, session)


@pytest.mark.slow
@pytest.mark.parametrize("label", CASES)
def test_one_dynamic_size_that_differs_from_its_partners_is_refused_or_matched(label):
    operation, precision, small, large = make_case(label, 5, 6)
    pairs = [zip(np.shape(a), np.shape(b), strict=True) for a, b in zip(small, large, strict=True)]
    axes = [[axis for axis, (m, n) in enumerate(sizes) if m != n] for sizes in pairs]
    model = export(operation, small, dynamic_shapes=[{a: f"n{i}_{a}" for a in own} for i, own in enumerate(axes)])
    session = session_for(model)

    check_agreement(operation, model, large, precision, session)
    for index, own in enumerate(axes):
        for axis, size in ((axis, size) for axis in own for size in (0, 1, 4)):
            cut = np.take(small[index], range(size), axis)
            check_agreement(operation, model, [*small[:index], cut, *small[index + 1 :]], precision, session)


@pytest.mark.slow
@pytest.mark.parametrize(
    "label", [label for label, (_, _, param) in CASES.items() if "maskType" in param] + ["LaserAttention-window"]
)
def test_a_mask_with_other_contents_is_refused_or_matched(label):
    operation, precision, inputs = make_case(label, 5)
    model = export(operation, inputs)
    session = session_for(model)

    for index in (index for index, role in enumerate(operation.inputs) if role.name in ("mask", "attenMask")):
        for position, value in itertools.product((0, 1, 3 * inputs[index].shape[-1], -1), (0, 1, 7)):
            mask = inputs[index].copy()
            mask.flat[position % mask.size] = value
            check_agreement(operation, model, [*inputs[:index], mask, *inputs[index + 1 :]], precision, session)


CACHE = h(2, 16, 1, 32)
REFUSED = {
    "a negative index": (lambda x, i: fn.take(x, i), [h(3, 2), vector(0, 2)], [h(3, 2), vector(0, -1)]),
    "a negative block": (
        lambda q, blocks, lengths: fn.paged_attention(q, CACHE, CACHE, blocks, lengths),
        [h(1, 1, 32), vector([1]), vector(4)],
        [h(1, 1, 32), vector([-1]), vector(4)],
    ),
    "a length that would exhaust the memory": (
        lambda q, lengths: fn.attention(q, q, q, lengths),
        [h(4, 1, 16), vector(4)],
        [h(4, 1, 16), vector(2**30)],
    ),
    "tokens beyond the lengths": (
        lambda q, lengths: fn.attention(q, q, q, lengths, causal=True),
        [h(4, 1, 16), vector(4)],
        [h(4, 1, 16), vector(3)],
    ),
    "a query without keys": (
        lambda q, blocks, lengths: fn.paged_attention(q, CACHE, CACHE, blocks, lengths),
        [h(2, 1, 32), vector([1], [0]), vector(4, 2)],
        [h(2, 1, 32), vector([1], [0]), vector(0, 2)],
    ),
    "a slot that is given twice": (
        lambda x, keys, values, slots: fn.reshape_and_cache(x, x, keys, values, slots),
        [h(2, 1, 32), CACHE, -CACHE, vector(3, -1)],
        [h(2, 1, 32), CACHE, -CACHE, vector(3, 3)],
    ),
    "a crop beyond the end": (lambda x: fn.crop(x, [1], [4]), [h(8)], [h(3)]),
    "a crop before the start": (lambda x: fn.crop(x, [-4], [-1]), [h(8)], [h(3)]),
    "a residual that would broadcast": (
        lambda x, y: atb_py.Operation("AddcustomOperation")(x, y),
        [ints(3, 8, dtype=i32), ints(3, 8, dtype=i32)],
        [ints(4, 8, dtype=i32), ints(1, 8, dtype=i32)],
    ),
    "a mask that would enlarge": (lambda x, m: fn.masked_fill(x, m, 2), [h(3), h(3) > 0], [h(1), h(4) > 0]),
    "chunks that are not equal": (lambda x: fn.sin(x.chunk(2)[0]), [h(4, 3)], [h(5, 3)]),
    "nothing to sum": (
        lambda x: atb_py.Operation("ReduceOperation", {"reduceType": "REDUCE_SUM", "axis": [1]})(x),
        [h(2, 3)],
        [h(2, 0)],
    ),
}


@both_forms
@pytest.mark.parametrize("label", REFUSED)
def test_refusals_of_a_graph(label, atb_domain):
    function, good, bad = REFUSED[label]
    graph = atb_py.graph(function)
    pairs = [enumerate(zip(a.shape, b.shape, strict=True)) for a, b in zip(good, bad, strict=True)]
    dynamic = [{axis: f"n{index}" for axis, (m, n) in sizes if m != n} for index, sizes in enumerate(pairs)]

    model = export(graph, good, dynamic_shapes=dynamic, atb_domain=atb_domain)

    assert not check_agreement(graph, model, good)
    assert check_agreement(graph, model, bad)


def test_the_error_names_the_rule_whichever_output_is_fetched():
    graph = atb_py.graph(lambda x, ids: (fn.sin(x), fn.take(x, ids).reshape(-1)))
    session = session_for(export(graph, [h(3, 2), vector(0, 1)]))

    for output in ("output0", "output1"):
        with pytest.raises(RUN_ERRORS, match="GatherOperation: indices must be from 0 to 2"):
            session.run([output], {"x": h(3, 2), "ids": vector(0, -1)})


def test_axes_of_one_name_must_be_equal():
    graph = atb_py.graph(lambda x, y: fn.add(x, y))
    model = export(graph, [h(2, 3), h(2, 3)], dynamic_shapes=[{0: "n"}, {0: "n"}])

    with pytest.raises(RUN_ERRORS, match="axis 0 of y must be n"):
        run_model(model, h(1, 3), h(4, 3))


def test_an_input_whose_example_was_empty_is_not_passed_over():
    quantise = atb_py.Operation("ElewiseOperation", {"elewiseType": "ELEWISE_QUANT_PER_CHANNEL"})
    model = export(quantise, [h(2, 3), h(3), ints(0)], dynamic_shapes={"offset": {0: "n"}})

    with pytest.raises(RUN_ERRORS, match="offset must be empty"):
        run_model(model, h(2, 3), h(3), ints(3))


@pytest.mark.parametrize(
    ("name", "param", "inputs", "message"),
    [
        ("Elewise", {"elewiseType": "ELEWISE_QUANT_PER_CHANNEL"}, [h(2, 3), h(2, 1), None], "scale has shape"),
        ("Reduce", {"reduceType": "REDUCE_SUM", "axis": [0, 0]}, [h(2, 3, 4)], "each axis at most once"),
        ("Rope", {"rotaryCoeff": 2}, [h(3, 32), h(3, 32), h(2, 32), h(2, 32), vector(3)], "must hold the range"),
        ("Multinomial", {"numSamples": 4}, [h(2, 3)], "at least numSamples columns"),
    ],
)
def test_fixed_sizes_that_only_setup_refuses_are_refused_at_export(name, param, inputs, message):
    operation = atb_py.Operation(f"{name}Operation", param)
    with pytest.raises(atb_py.AtbError):
        operation(*inputs)

    with pytest.raises(ExportError, match=message):
        export(operation, inputs)


def test_the_last_write_to_one_place_stays_and_no_sum_is_lost():
    count = 20000
    tokens, slots = np.arange(count).astype(f16).reshape(-1, 1, 1).repeat(16, 2), np.arange(count, dtype=i32) % 3
    store = atb_py.Operation("ReshapeAndCacheOperation", {"kvCacheCfg": "K_CACHE_V_BYPASS"})
    add = atb_py.Operation("IndexAddOperation", {"indexType": "INDEX_ADD", "axis": 0})
    scatter = atb_py.Operation("ScatterElementsV2Operation")
    signs = np.where(np.arange(count) < count // 2 + 3, 1, -1).astype(f16)[:, None].repeat(16, 1)

    for operation, inputs in (
        (store, [tokens, h(1, 16, 1, 16), slots]),
        (add, [np.zeros((3, 16), f16), slots, signs, np.ones(1, f16)]),
        (scatter, [np.zeros((1, 9), f32), slots[None, :9], np.arange(9, dtype=f32)[None]]),
    ):
        model = export(operation, inputs)
        assert not check_agreement(operation, model, inputs, "exact", session_for(model, threads=2))
