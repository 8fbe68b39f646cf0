"""What an operator leaves unwritten never shows old memory, and is an error under the checker unless declared."""

import numpy as np
import pytest

import atb_py
from atb_py import _samples
from atb_py import functional as F
from atb_py.cli import main
from support import raises_status

pytestmark = pytest.mark.host_only

SOURCE = r"""
#include <cstdint>

struct PrefixTilingData {
    uint64_t count;
    bool byPointer;
    bool fromScratch;
};

#ifndef __CCE_AICORE__

constexpr const char *OPS_INFO = R"(
    input0.dtype=float
    input0.format=nd
    output0.dtype=float
    output0.format=nd
)";

struct PrefixParam {
    uint64_t missing = 0;
    int32_t declared = -1;
    bool byPointer = false;
    bool fromScratch = false;
};

Mki::Status PrefixInferShape(const PrefixParam &, const Mki::SVector<Mki::Tensor> &in, Mki::SVector<Mki::Tensor> &out)
{
    out[0].desc = in[0].desc;
    return Mki::Status::OkStatus();
}

Mki::Status PrefixTiling(
    const PrefixParam &param, const Mki::SVector<Mki::Tensor> &in, PrefixTilingData &tiling, Mki::KernelInfo &info)
{
    tiling = {in[0].Numel() - param.missing, param.byPointer, param.fromScratch};
    info.SetBlockDim(1);
    info.GetScratchSizes().push_back(in[0].Numel() * sizeof(float));
#ifdef ATB_PY_HAS_PARTIAL_OUTPUT
    if (param.declared >= 0) {
        info.SetPartialOutput(param.declared);
    }
#endif
    return Mki::Status::OkStatus();
}

#else

#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void prefix(GM_ADDR x, GM_ADDR y, GM_ADDR scratch, GM_ADDR tiling)
{
    const auto *data = reinterpret_cast<const __gm__ PrefixTilingData *>(tiling);
    auto *source = reinterpret_cast<__gm__ float *>(data->fromScratch ? scratch : x);
    auto *target = reinterpret_cast<__gm__ float *>(y);
    if (data->byPointer) {
        for (uint64_t i = 0; i < data->count; ++i) {
            target[i] = source[i];
        }
        return;
    }
    constexpr uint32_t TILE = 4096;
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer(source);
    to.SetGlobalBuffer(target);
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, TILE * sizeof(float));
    for (uint64_t at = 0; at < data->count; at += TILE) {
        const uint32_t count = data->count - at < TILE ? data->count - at : TILE;
        const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(float)), 0, 0, 0};
        DataCopyPad(buffer.Get<float>(), from[at], bytes, DataCopyPadExtParams<float>());
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(to[at], buffer.Get<float>(), bytes);
        PipeBarrier<PIPE_ALL>();
    }
}

#endif
"""
SMALL, LARGE = 131, (1 << 20) + 4099  # The checker watches an output of over 4 MiB in another way.


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix") / "prefix.asc"
    path.write_text(SOURCE)
    return path


@pytest.fixture
def prefix(source):
    """Make an operation that copies all but the last ``missing`` elements."""
    atb_py.load_operator(source)
    return lambda **param: atb_py.Operation("PrefixOperation", param)


def ramp(count, missing=0):
    values = np.arange(1, count + 1, dtype=np.float32)
    values[count - missing :] = 0
    return values


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_new_result_is_zero_where_it_is_not_written(prefix, library):
    x = ramp(SMALL) if library == "numpy" else pytest.importorskip("torch").from_numpy(ramp(SMALL))
    whole, part = prefix(), prefix(missing=60)

    for operation in (part, atb_py.graph(lambda x: part(x))):
        for _ in range(3):
            whole(x)
            np.testing.assert_array_equal(operation(x), ramp(SMALL, 60))


def test_a_given_output_keeps_what_is_not_written(prefix):
    out = -ramp(SMALL)

    prefix(missing=60)(ramp(SMALL), out=out)

    np.testing.assert_array_equal(out, 2 * ramp(SMALL, 60) - ramp(SMALL))


def test_an_intermediate_tensor_and_scratch_memory_show_no_earlier_one(prefix):
    x = ramp(SMALL)
    inner = atb_py.graph(lambda x: prefix(missing=60)(x))

    def chain(last):
        def function(x):
            for _ in range(4):
                x = F.add(x, x)
            return F.add(last(x), x)

        return atb_py.graph(function)

    for part in (prefix(missing=60), inner):
        np.testing.assert_array_equal(chain(part)(x), 16 * (x + ramp(SMALL, 60)))
    np.testing.assert_array_equal(chain(prefix(fromScratch=True))(x), 16 * x)
    assert not prefix(fromScratch=True)(x).any()


@pytest.mark.parametrize("by_pointer", [False, True])
@pytest.mark.parametrize("count", [SMALL, LARGE])
def test_the_checker_wants_every_element_written(prefix, count, by_pointer):
    x = ramp(count)

    with atb_py.checking():
        np.testing.assert_array_equal(prefix(byPointer=by_pointer)(x), x)
        for missing in (1, count // 2, count):
            with pytest.raises(atb_py.ExecutionError, match=r"of an output unwritten.*SetPartialOutput"):
                prefix(missing=missing, byPointer=by_pointer)(x)
            declared = prefix(missing=missing, byPointer=by_pointer, declared=0)
            np.testing.assert_array_equal(declared(x), ramp(count, missing))


def test_a_declaration_must_name_an_output(prefix):
    with raises_status("PARAM", r"SetPartialOutput\(1\) names no output"):
        prefix(declared=1)(ramp(SMALL))


@pytest.mark.slow
def test_the_declaration_survives_an_export(source, tmp_path):
    assert main(["export", str(source), "--to", str(tmp_path)]) == 0
    atb_py.load_operator(tmp_path, check=True)

    declared = atb_py.Operation("PrefixOperation", {"missing": 60, "declared": 0})

    np.testing.assert_array_equal(declared(ramp(SMALL)), ramp(SMALL, 60))


@pytest.mark.parametrize("label", _samples.labels())
def test_a_built_in_writes_its_whole_outputs(label):
    """Their results are not cleared first."""

    def run(filler):
        sample = _samples.make_sample(label)
        operation = atb_py.Operation(_samples.operator_of(label), sample.param)
        outputs = [None] * operation.output_num
        for index, desc in enumerate(operation.infer_shape(sample.inputs)):
            if desc.shape and operation.outputs[index].in_place_of is None:
                values = np.empty(desc.shape, desc.dtype)
                values.view(np.uint8)[...] = filler
                outputs[index] = atb_py.Tensor(values, desc.format)
        operation(*sample.inputs, out=outputs or None)
        return [output.numpy().tobytes() for output in outputs if output is not None]

    assert run(0x3B) == run(0xC4)
