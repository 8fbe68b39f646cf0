#include "signatures/signature.h"

namespace atb_py {

ATB_SIGNATURE(RmsNormOperation, infer::RmsNormParam)
{
    if (p.layerType == infer::RmsNormParam::RMS_NORM_NORM) {
        if (p.normParam.quantType != infer::QUANT_INT8) {
            return p.normParam.rstd ? Signature("RmsNormOperationRstd")
                                    : Signature("RmsNormOperation")
                                          .Keep("bias", false)
                                          .Keep("residual", false)
                                          .Keep("resOut", false);
        }
        return p.normParam.dynamicQuantType == infer::DYNAMIC_QUANT_SYMMETRIC
                   ? Signature("RmsNormOperationDynamicQuant")
                   : Signature("RmsNormOperationQuant").Keep("residual", false).Keep("resOut", false);
    }
    const bool isPre = p.layerType == infer::RmsNormParam::RMS_NORM_PRENORM;
    if ((isPre ? p.preNormParam.quantType : p.postNormParam.quantType) == infer::QUANT_INT8) {
        return isPre ? Signature("RmsNormOperationPreNormQuant")
                     : Signature("RmsNormOperationQuant").Keep("beta", false);
    }
    // ATB counts the bias whichever of the two structs asks for it.
    const bool hasBias = p.preNormParam.hasBias || p.postNormParam.hasBias;
    return Signature("RmsNormOperation").Keep("bias", hasBias).Keep("resOut", isPre);
}

ATB_SIGNATURE(LayerNormOperation, infer::LayerNormParam)
{
    if (p.layerType == infer::LayerNormParam::LAYER_NORM_PRENORM) {
        return Signature("LayerNormOperationPreNorm");
    }
    if (p.layerType == infer::LayerNormParam::LAYER_NORM_POSTNORM) {
        return p.postNormParam.quantType == infer::QUANT_INT8 ? Signature("LayerNormOperationPostNormQuant")
                                                              : Signature("LayerNormOperationPostNorm");
    }
    if (p.normParam.quantType != infer::QUANT_INT8) {
        return Signature("LayerNormOperation");
    }
    return p.normParam.dynamicQuantType == infer::DYNAMIC_QUANT_SYMMETRIC ? Signature("LayerNormOperationDynamicQuant")
                                                                          : Signature("LayerNormOperationQuant");
}

ATB_SIGNATURE(RmsNormWithStrideOperation, infer::RmsNormWithStrideParam)
{
    return Signature("RmsNormWithStrideOperation").Strided("x").Host("strides").Host("offset");
}

ATB_SIGNATURE(LayerNormWithStrideOperation, infer::LayerNormWithStrideParam)
{
    return Signature("LayerNormWithStrideOperation").Strided("x").Host("strides").Host("offset");
}

ATB_SIGNATURE(NormRopeReshapeOperation, infer::NormRopeReshapeParam)
{
    return Signature("NormRopeReshapeOperation").InPlace("keyCacheOut", "keyCache");
}

ATB_SIGNATURE(CohereLayerNormOperation, infer::CohereLayerNormParam) { return Signature("CohereLayerNormOperation"); }
ATB_SIGNATURE(GatherPreRmsNormOperation, infer::GatherPreRmsNormParam)
{
    return Signature("GatherPreRmsNormOperation");
}
ATB_SIGNATURE(RmsNormBackwardOperation, train::RmsNormBackwardParam) { return Signature("RmsNormBackwardOperation"); }

} // namespace atb_py
