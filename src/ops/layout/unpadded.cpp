// The training operators that move data between padded and packed batches.
#include "ops/layout/unpadded.h"

#include "host/layout/strided_copy.h"
#include "ops/layout/views.h"
#include "ops/op_def.h"

namespace atb {
namespace {

/// Returns the number of tokens.
int64_t CheckPadding(const std::vector<int32_t> &lengths, int32_t maxSeqLen)
{
    ATB_REQUIRE(maxSeqLen >= 1 && maxSeqLen <= 4096, ERROR_INVALID_PARAM, "maxSeqLen is {}; use 1 to 4096", maxSeqLen);
    return RequireLengths("qSeqLen", lengths, maxSeqLen);
}

template <class Param> Shape PaddedShape(const Param &p, const Desc &x)
{
    return {static_cast<int64_t>(p.qSeqLen.size()), p.maxSeqLen, x[-1]};
}

template <class Param> Shape PackedShape(const Param &p, const Desc &x)
{
    return {CheckPadding(p.qSeqLen, p.maxSeqLen), x[-1]};
}

void PlanPadding(const std::vector<int32_t> &lengths, const Desc &padded, const Desc &packed, bool pads,
                 KernelPlan &plan)
{
    const int64_t width = padded[2], size = ElementBytes(padded.dtype);
    StridedView inPadded{padded.name, {1}}, inPacked{packed.name, {1}};
    for (const int64_t length : lengths) {
        AddCopy(plan, padded.dtype, {length * width}, pads ? inPacked : inPadded, pads ? inPadded : inPacked);
        if (pads) {
            const kernels::ZeroTiling rest{(inPadded.offset + length * width) * size,
                                           kernels::SplitByBytes((padded[1] - length) * width * size, 1)};
            plan.Add("ZeroKernel", rest, rest.bytes.Blocks(), {}, {padded.name});
        }
        inPadded.offset += padded[1] * width;
        inPacked.offset += length * width;
    }
}

} // namespace

ATB_DEFINE_OP(PadWithHiddenStateOperation, train::PadWithHiddenStateParam)
    .OutputErrors(ERROR_INVALID_TENSOR_DIM, ERROR_INVALID_TENSOR_SIZE)
    .CheckParam([](const auto &p) { CheckPadding(p.qSeqLen, p.maxSeqLen); })
    .InferShape([](const auto &p, In in, Out out) {
        in[0].RequireShape(PackedShape(p, in[0]), ERROR_INVALID_TENSOR_DIM, ERROR_INVALID_TENSOR_SIZE);
        out[0] = in[0].WithShape(PaddedShape(p, in[0]));
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) { PlanPadding(p.qSeqLen, in.Output(0), in[0], true, plan); });
ATB_UPDATABLE_OP(PadWithHiddenStateOperation, train::PadWithHiddenStateParam);

ATB_DEFINE_OP(UnpadWithHiddenStateOperation, train::UnpadWithHiddenStateParam)
    .OutputErrors(ERROR_INVALID_TENSOR_DIM, ERROR_INVALID_TENSOR_SIZE)
    .CheckParam([](const auto &p) { CheckPadding(p.qSeqLen, p.maxSeqLen); })
    .InferShape([](const auto &p, In in, Out out) {
        in[0].RequireShape(PaddedShape(p, in[0]), ERROR_INVALID_TENSOR_DIM, ERROR_INVALID_TENSOR_SIZE);
        out[0] = in[0].WithShape(PackedShape(p, in[0]));
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) { PlanPadding(p.qSeqLen, in[0], in.Output(0), false, plan); });
ATB_UPDATABLE_OP(UnpadWithHiddenStateOperation, train::UnpadWithHiddenStateParam);

ATB_DEFINE_OP(GenAttentionMaskOperation, train::GenAttentionMaskParam)
    .CheckParam([](const auto &p) {
        RequireLengths("seqLen", p.seqLen);
        ATB_REQUIRE(p.headNum > 0, ERROR_INVALID_PARAM, "headNum is {}; use 1 or more", p.headNum);
    })
    .InferShape([](const auto &p, In in, Out out) {
        const Desc &mask = in["mask"];
        mask.RequireShape({static_cast<int64_t>(p.seqLen.size()), 1, mask[-1], mask[-1]}, ERROR_INVALID_TENSOR_DIM);
        RequireLengths("seqLen", p.seqLen, mask[-1]);
        int64_t scores = 0;
        for (const int64_t length : p.seqLen) {
            scores += length * length;
        }
        ATB_REQUIRE(!__builtin_mul_overflow(scores, p.headNum, &scores), ERROR_INVALID_PARAM,
                    "headNum is {}, which makes the output too long for int64", p.headNum);
        out[0] = mask.WithShape({scores});
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        const int64_t side = in["mask"][-1];
        StridedView from{"mask", {0, side, 1}}, to{"output", {}};
        for (const int64_t length : p.seqLen) {
            const Shape extents{p.headNum, length, length};
            to.strides = StridesOf(extents);
            AddCopy(plan, in["mask"].dtype, extents, from, to);
            from.offset += side * side;
            to.offset += p.headNum * length * length;
        }
    });
ATB_UPDATABLE_OP(GenAttentionMaskOperation, train::GenAttentionMaskParam);

} // namespace atb
