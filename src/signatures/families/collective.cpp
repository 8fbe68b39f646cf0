#include "signatures/linear_parallel_modes.h"
#include "signatures/signature.h"

namespace atb_py {

ATB_SIGNATURE(AllReduceOperation, infer::AllReduceParam)
{
    return p.quantType == infer::AllReduceParam::QUANT_TYPE_UNQUANT ? Signature("AllReduceOperation")
                                                                    : Signature("AllReduceOperationQuant");
}

ATB_SIGNATURE(AllGatherOperation, infer::AllGatherParam) { return Signature("AllGatherOperation"); }

ATB_SIGNATURE(AllGatherVOperation, infer::AllGatherVParam)
{
    return Signature("AllGatherVOperation").Host("sendCount").Host("recvCounts").Host("rdispls");
}

ATB_SIGNATURE(ReduceScatterOperation, infer::ReduceScatterParam) { return Signature("ReduceScatterOperation"); }

ATB_SIGNATURE(ReduceScatterVOperation, infer::ReduceScatterVParam)
{
    return Signature("ReduceScatterVOperation").Host("sendCounts").Host("sdispls").Host("recvCount");
}

ATB_SIGNATURE(BroadcastOperation, infer::BroadcastParam) { return Signature("BroadcastOperation").Writes("x"); }

ATB_SIGNATURE(AllToAllOperation, infer::AllToAllParam)
{
    return p.transpose ? Signature("AllToAllOperationTranspose") : Signature("AllToAllOperation");
}

ATB_SIGNATURE(AllToAllVOperation, infer::AllToAllVParam) { return Signature("AllToAllVOperation"); }

ATB_SIGNATURE(AllToAllVV2Operation, infer::AllToAllVV2Param)
{
    return Signature("AllToAllVV2Operation").Host("sendCounts").Host("sdispls").Host("recvCounts").Host("rdispls");
}

ATB_SIGNATURE(SendOperation, infer::SendParam) { return Signature("SendOperation"); }
ATB_SIGNATURE(RecvOperation, infer::RecvParam) { return Signature("RecvOperation"); }

ATB_SIGNATURE(LinearParallelOperation, infer::LinearParallelParam)
{
    const LinearParallelMode mode(p);
    Signature signature =
        mode.quantised
            ? Signature("LinearParallelOperationQuant").Keep("bias", !mode.experts).Keep("perTokenScale", mode.perToken)
            : Signature("LinearParallelOperation");
    return signature.Keep("residual", p.hasResidual)
        .Keep("tokensPerExpert", mode.experts)
        .Keep("maxOutputSize", mode.experts)
        .Keep("gatheredInput", mode.keepsGathered);
}

} // namespace atb_py
