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

} // namespace atb_py
