#include "signatures/signature.h"

namespace atb_py {

ATB_SIGNATURE(SplitOperation, infer::SplitParam)
{
    return p.splitNum == 3 ? Signature("SplitOperationThree") : Signature("SplitOperation");
}

ATB_SIGNATURE(ConcatOperation, infer::ConcatParam) { return Signature("ConcatOperation"); }

ATB_SIGNATURE(SliceOperation, infer::SliceParam) { return Signature("SliceOperation"); }

ATB_SIGNATURE(TransposeOperation, infer::TransposeParam) { return Signature("TransposeOperation"); }

ATB_SIGNATURE(AsStridedOperation, infer::AsStridedParam) { return Signature("AsStridedOperation"); }

ATB_SIGNATURE(RepeatOperation, infer::RepeatParam) { return Signature("RepeatOperation"); }

ATB_SIGNATURE(SetValueOperation, infer::SetValueParam) { return Signature("SetValueOperation").Writes("dst"); }

ATB_SIGNATURE(GatherOperation, infer::GatherParam) { return Signature("GatherOperation"); }

ATB_SIGNATURE(PadOperation, infer::PadParam) { return Signature("PadOperation"); }

ATB_SIGNATURE(UnpadOperation, infer::UnpadParam) { return Signature("UnpadOperation"); }

ATB_SIGNATURE(IndexAddOperation, infer::IndexAddParam)
{
    const bool counted = p.indexType == infer::IndexAddParam::INDEX_ADD_VALID;
    return Signature("IndexAddOperation").Keep("alpha", !counted).Keep("validNum", counted).InPlace("output", "var");
}

ATB_SIGNATURE(ScatterElementsV2Operation, infer::ScatterElementsV2Param)
{
    return Signature("ScatterElementsV2Operation").Writes("input");
}

ATB_SIGNATURE(OnehotOperation, infer::OnehotParam) { return Signature("OnehotOperation"); }

ATB_SIGNATURE(NonzeroOperation, infer::NonzeroParam) { return Signature("NonzeroOperation"); }

ATB_SIGNATURE(PadWithHiddenStateOperation, train::PadWithHiddenStateParam)
{
    return Signature("PadWithHiddenStateOperation");
}

ATB_SIGNATURE(UnpadWithHiddenStateOperation, train::UnpadWithHiddenStateParam)
{
    return Signature("UnpadWithHiddenStateOperation");
}

ATB_SIGNATURE(GenAttentionMaskOperation, train::GenAttentionMaskParam)
{
    return Signature("GenAttentionMaskOperation");
}

ATB_SIGNATURE(RopeOperation, infer::RopeParam) { return Signature("RopeOperation"); }

ATB_SIGNATURE(RopeGradOperation, train::RopeGradParam) { return Signature("RopeGradOperation"); }

ATB_SIGNATURE(RopeQConcatOperation, infer::RopeQConcatParam) { return Signature("RopeQConcatOperation"); }

ATB_SIGNATURE(DynamicNTKOperation, infer::DynamicNTKParam) { return Signature("DynamicNTKOperation"); }

ATB_SIGNATURE(ReduceOperation, infer::ReduceParam)
{
    return p.reduceType == p.REDUCE_SUM ? Signature("ReduceOperationSum") : Signature("ReduceOperation");
}

ATB_SIGNATURE(CumsumOperation, infer::CumsumParam) { return Signature("CumsumOperation"); }

ATB_SIGNATURE(SortOperation, infer::SortParam) { return Signature("SortOperation"); }

ATB_SIGNATURE(TopkToppSamplingOperation, infer::TopkToppSamplingParam)
{
    const auto type = p.topkToppSamplingType;
    const bool takesRand = type == p.BATCH_TOPK_MULTINOMIAL_LOGPROBS_SAMPLING;
    const bool exponentialLogprobs = type == p.BATCH_TOPK_EXPONENTIAL_LOGPROBS_SAMPLING;
    return Signature("TopkToppSamplingOperation")
        .Keep("topk", type != p.SINGLE_TOPK_SAMPLING)
        .Keep("exp", type == p.BATCH_TOPK_EXPONENTIAL_SAMPLING || exponentialLogprobs)
        .Keep("rand", takesRand)
        .Keep("logprobs", takesRand || exponentialLogprobs);
}

ATB_SIGNATURE(MultinomialOperation, infer::MultinomialParam) { return Signature("MultinomialOperation"); }

} // namespace atb_py
