#include "signatures/signature.h"

namespace atb_py {

ATB_SIGNATURE(LinearOperation, infer::LinearParam)
{
    const bool toHalf = p.outDataType == ACL_FLOAT16;
    if (p.matmulType == infer::LinearParam::MATMUL_EIN_SUM) {
        return Signature("LinearOperationEinSum");
    }
    if (p.enAccum) {
        return Signature("LinearOperationAccum").InPlace("output", "accum");
    }
    if (p.outDataType == ACL_DT_UNDEFINED) {
        return Signature(p.hasBias ? "LinearOperationWithBias" : "LinearOperation");
    }
    if (p.quantMode == infer::LinearParam::PER_TOKEN) {
        return Signature(toHalf ? "LinearOperationPerTokenFloat16" : "LinearOperationPerTokenBf16");
    }
    return Signature(toHalf ? "LinearOperationDequantFloat16" : "LinearOperationDequantBf16").Keep("bias", p.hasBias);
}

ATB_SIGNATURE(LinearSparseOperation, infer::LinearSparseParam) { return Signature("LinearSparseOperation"); }

ATB_SIGNATURE(TransdataOperation, infer::TransdataParam)
{
    const bool toNz = p.transdataType == infer::TransdataParam::ND_TO_FRACTAL_NZ;
    return Signature(toNz ? "TransdataOperationNdToNz" : "TransdataOperationNzToNd");
}

ATB_SIGNATURE(GroupedMatmulWithRoutingOperation, infer::GroupedMatmulWithRoutingParam)
{
    return Signature(p.outDataType == ACL_DT_UNDEFINED ? "GroupedMatmulWithRoutingOperation"
                                                       : "GroupedMatmulWithRoutingOperationDequant");
}

ATB_SIGNATURE(GroupedMatmulInplaceAddOperation, infer::GroupedMatmulInplaceAddParam)
{
    return Signature("GroupedMatmulInplaceAddOperation").InPlace("output", "acc");
}

ATB_SIGNATURE(GmmDeqSwigluQuantGmmDeqOperation, infer::GmmDeqSwigluQuantGmmDeqParam)
{
    return Signature("GmmDeqSwigluQuantGmmDeqOperation");
}

ATB_SIGNATURE(MmDeqSwigluQuantMmDeqOperation, infer::MmDeqSwigluQuantMmDeqParam)
{
    return Signature("MmDeqSwigluQuantMmDeqOperation");
}

ATB_SIGNATURE(StridedBatchMatmulOperation, train::StridedBatchMatmulParam)
{
    return Signature("StridedBatchMatmulOperation");
}

ATB_SIGNATURE(MlaPreprocessOperation, infer::MlaPreprocessParam)
{
    const bool joined = p.cacheMode == p.KVCACHE;
    const char *quantisation = p.quantMode == p.PER_TOKEN_QUANT_SYMM ? "PerToken" : "";
    const char *cache = p.cacheMode == p.NZCACHE ? "Nz" : p.cacheMode == p.INT8_NZCACHE ? "Int8Nz" : "";
    Signature signature(std::string("MlaPreprocessOperation") + quantisation + cache);
    signature.Keep("qOut1", !joined).Keep("kvCacheOut1", !joined).InPlace("kvCacheOut0", "kvCache");
    return joined ? signature : signature.InPlace("kvCacheOut1", "kvCacheRope");
}

} // namespace atb_py
