#include "json/param_fields.h"

#include "atb/atb_infer.h"
#include "json/reflection.h"

namespace atb_py::json {

using namespace atb;

void DeclareParams()
{
#include "param_enums.inc" // Generated from the headers.

    ATB_ENUM(common::EventParam::OperatorType, {"UNDEFINED", 0}, {"RECORD", 1}, {"WAIT", 2});
    ATB_FIELDS(common::EventParam, event, operatorType);
    ATB_FIELDS(common::IfCondParam, userData, handle, opA, opB);

    ATB_FIELDS(infer::ActivationParam, activationType, scale, dim, geluMode);
    ATB_FIELDS(infer::AddcustomParam, addcustomDim);
    ATB_FIELDS(infer::AllGatherParam, rank, rankSize, rankRoot, backend, hcclComm, commMode, rankTableFile, commDomain);
    ATB_FIELDS(infer::AllGatherVParam, rank, rankSize, rankRoot, backend, hcclComm, commMode, rankTableFile,
               commDomain);
    ATB_FIELDS(infer::AllReduceParam, rank, rankSize, rankRoot, allReduceType, backend, hcclComm, commMode,
               rankTableFile, commDomain, quantType, outDataType);
    ATB_FIELDS(infer::AllToAllParam, rank, rankSize, rankRoot, backend, hcclComm, commMode, rankTableFile, commDomain,
               transpose);
    ATB_FIELDS(infer::AllToAllVParam, rank, rankSize, rankRoot, sendCounts, sdispls, recvCounts, rdispls, backend,
               hcclComm, commMode, rankTableFile, commDomain);
    ATB_FIELDS(infer::AllToAllVV2Param, rank, rankSize, rankRoot, backend, hcclComm, commMode, rankTableFile,
               commDomain);
    ATB_FIELDS(infer::AsStridedParam, size, stride, offset);
    ATB_ALL_FIELDS(infer::BlockCopyParam, rsv);
    ATB_FIELDS(infer::BroadcastParam, rank, rankSize, rankRoot, hcclComm, commMode, backend, rankTableFile, commDomain);
    ATB_FIELDS(infer::CohereLayerNormParam, epsilon);
    ATB_FIELDS(infer::ConcatParam, concatDim);
    ATB_FIELDS(infer::CumsumParam, axes, exclusive, reverse);
    ATB_FIELDS(infer::DynamicNTKParam, outDataType);
    ATB_FIELDS(infer::ElewiseParam::QuantParam, inputScale, asymmetric, inputOffset);
    ATB_FIELDS(infer::ElewiseParam::MulsParam, varAttr);
    ATB_FIELDS(infer::ElewiseParam, elewiseType, quantParam, mulsParam, outTensorType);
    ATB_FIELDS(infer::FaUpdateParam, faUpdateType, sp);
    ATB_FIELDS(infer::FillParam, withMask, value, outDim);
    ATB_FIELDS(infer::FusedAddTopkDivParam, groupNum, groupTopk, n, k, activationType, isNorm, scale,
               enableExpertMapping);
    ATB_FIELDS(infer::GatherParam, axis, batchDims);
    ATB_FIELDS(infer::GatherPreRmsNormParam, epsilon);
    ATB_FIELDS(infer::GatingParam, topkExpertNum, cumSumNum, cumSumInt64, deviceExpert);
    ATB_FIELDS(infer::GmmDeqSwigluQuantGmmDeqParam, outputType, groupListType, weightUpPermuteType, transposeWeightUp,
               transposeWeightDown);
    ATB_FIELDS(infer::GroupTopkParam, groupNum, k, groupMultiFlag, n);
    ATB_FIELDS(infer::GroupedMatmulInplaceAddParam, transposeA, transposeB);
    ATB_FIELDS(infer::GroupedMatmulWithRoutingParam, transposeB, topK, groupedMatmulType, outDataType);
    ATB_FIELDS(infer::IndexAddParam, indexType, axis);
    ATB_ALL_FIELDS(infer::KvCacheParam, rsv);
    ATB_FIELDS(infer::LayerNormParam::NormParam, quantType, epsilon, beginNormAxis, beginParamsAxis, dynamicQuantType);
    ATB_FIELDS(infer::LayerNormParam::PreNormParam, quantType, epsilon, opMode, zoomScaleValue);
    ATB_FIELDS(infer::LayerNormParam::PostNormParam, quantType, epsilon, opMode, zoomScaleValue);
    ATB_FIELDS(infer::LayerNormParam, layerType, normParam, preNormParam, postNormParam);
    ATB_FIELDS(infer::LayerNormWithStrideParam::NormParam, quantType, epsilon, beginNormAxis, beginParamsAxis,
               dynamicQuantType);
    ATB_FIELDS(infer::LayerNormWithStrideParam::PreNormParam, quantType, epsilon, opMode, zoomScaleValue);
    ATB_FIELDS(infer::LayerNormWithStrideParam::PostNormParam, quantType, epsilon, opMode, zoomScaleValue);
    ATB_FIELDS(infer::LayerNormWithStrideParam, layerType, normParam, preNormParam, postNormParam);
    ATB_FIELDS(infer::LinearParallelParam::TwoDimTPInfo, agDim, rsDim, innerDimIsAg);
    ATB_ALL_FIELDS(infer::LinearParallelParam::MoeInfo, localExpertNums, epSize, tpSize);
    ATB_FIELDS(infer::LinearParallelParam, transWeight, rank, rankSize, rankRoot, hasResidual, backend, hcclComm,
               commMode, rankTableFile, type, keepIntermediate, quantType, quantGroupSize, outDataType, commDomain,
               twoDimTPInfo, moeInfo);
    ATB_FIELDS(infer::LinearParam, transposeA, transposeB, hasBias, outDataType, enAccum, matmulType, quantMode);
    ATB_FIELDS(infer::LinearSparseParam, transposeA, transposeB, tilingK, tilingN);
    ATB_FIELDS(infer::MlaPreprocessParam, wdqDim, qRopeDim, kRopeDim, epsilon, qRotaryCoeff, kRotaryCoeff, transposeWdq,
               transposeWuq, transposeWuk, cacheMode, quantMode);
    ATB_FIELDS(infer::MmDeqSwigluQuantMmDeqParam, outputType, weightUpPermuteType, transposeWeightUp,
               transposeWeightDown);
    ATB_FIELDS(infer::MultiLatentAttentionParam, headNum, qkScale, kvHeadNum, maskType, calcType, cacheMode, windowSize,
               maskUseStatusType);
    ATB_FIELDS(infer::MultinomialParam, numSamples, randSeed);
    ATB_ALL_FIELDS(infer::NonzeroParam, rsv);
    ATB_FIELDS(infer::NormRopeReshapeParam, precisionMode, rotaryCoeff, epsilon);
    ATB_FIELDS(infer::OnehotParam, axis, depth);
    ATB_ALL_FIELDS(infer::PadParam, rsv);
    ATB_FIELDS(infer::PagedAttentionParam, headNum, qkScale, kvHeadNum, maskType, batchRunStatusEnable, quantType,
               outDataType, hasQuantOffset, compressType, calcType, scaleType, inputLayout, mlaVHeadSize, qScale);
    ATB_FIELDS(infer::PagedCacheLoadParam, kvCacheCfg, isSeqLensCumsumMode, hasSeqStarts);
    ATB_FIELDS(infer::RazorFusionAttentionParam, headNum, kvHeadNum, qkScale, razorLen, preTokens, nextTokens, tileQ,
               tileKv, textQLen, textKvLen);
    ATB_FIELDS(infer::RecvParam, rank, rankSize, rankRoot, srcRank, backend, hcclComm, commMode, rankTableFile,
               commDomain);
    ATB_FIELDS(infer::ReduceParam, reduceType, axis);
    ATB_FIELDS(infer::ReduceScatterParam, rank, rankSize, rankRoot, reduceType, hcclComm, commMode, backend,
               rankTableFile, commDomain);
    ATB_FIELDS(infer::ReduceScatterVParam, rank, rankSize, rankRoot, sendCounts, sdispls, recvCount, reduceType,
               hcclComm, commMode, backend, rankTableFile, commDomain);
    ATB_FIELDS(infer::RelayAttentionParam, headNum, qkScale, kvHeadNum, maskType);
    ATB_FIELDS(infer::RepeatParam, multiples);
    ATB_ALL_FIELDS(infer::ReshapeAndCacheOmniParam, rsv);
    ATB_FIELDS(infer::ReshapeAndCacheParam, compressType, kvCacheCfg);
    ATB_FIELDS(infer::ReshapeAndCacheWithStrideParam, compressType, kvCacheCfg);
    ATB_FIELDS(infer::RingMLAParam, calcType, headNum, kvHeadNum, qkScale, kernelType, maskType, inputLayout);
    ATB_FIELDS(infer::RmsNormParam::NormParam, quantType, epsilon, layerNormEps, rstd, precisionMode, modelType,
               dynamicQuantType);
    ATB_FIELDS(infer::RmsNormParam::PreNormParam, quantType, epsilon, hasBias);
    ATB_FIELDS(infer::RmsNormParam::PostNormParam, quantType, epsilon, hasBias);
    ATB_FIELDS(infer::RmsNormParam, layerType, normParam, preNormParam, postNormParam);
    ATB_FIELDS(infer::RmsNormWithStrideParam::NormParam, quantType, epsilon, layerNormEps, rstd, precisionMode,
               modelType, dynamicQuantType);
    ATB_FIELDS(infer::RmsNormWithStrideParam::PreNormParam, quantType, epsilon, hasBias);
    ATB_FIELDS(infer::RmsNormWithStrideParam::PostNormParam, quantType, epsilon, hasBias);
    ATB_FIELDS(infer::RmsNormWithStrideParam, layerType, normParam, preNormParam, postNormParam);
    ATB_FIELDS(infer::RopeParam, rotaryCoeff, cosFormat);
    ATB_ALL_FIELDS(infer::RopeQConcatParam, rsv);
    ATB_FIELDS(infer::ScatterElementsV2Param, axis, reduction);
    ATB_FIELDS(infer::SelfAttentionParam, quantType, outDataType, headNum, kvHeadNum, qScale, qkScale,
               batchRunStatusEnable, isTriuMask, calcType, kernelType, clampType, clampMin, clampMax, maskType,
               kvcacheCfg, scaleType, inputLayout, mlaVHeadSize, cacheType, windowSize);
    ATB_FIELDS(infer::SendParam, rank, rankSize, rankRoot, destRank, backend, hcclComm, commMode, rankTableFile,
               commDomain);
    ATB_FIELDS(infer::SetValueParam, starts, ends, strides);
    ATB_FIELDS(infer::SliceParam, offsets, size);
    ATB_FIELDS(infer::SoftmaxParam, axes);
    ATB_FIELDS(infer::SortParam, num);
    ATB_FIELDS(infer::SplitParam, splitDim, splitNum, splitSizes);
    ATB_FIELDS(infer::SwigluQuantParam, quantType);
    ATB_FIELDS(infer::TopkToppSamplingParam, topkToppSamplingType, randSeeds, randSeed, topk, logProbsSize);
    ATB_FIELDS(infer::TransdataParam, transdataType, outCrops);
    ATB_FIELDS(infer::TransposeParam, perm);
    ATB_ALL_FIELDS(infer::UnpadParam, rsv);
    ATB_ALL_FIELDS(infer::WhereParam, rsv);
    ATB_FIELDS(train::FastSoftMaxGradParam, headNum, qSeqLen);
    ATB_FIELDS(train::FastSoftMaxParam, headNum, qSeqLen);
    ATB_FIELDS(train::GenAttentionMaskParam, headNum, seqLen);
    ATB_FIELDS(train::LaserAttentionGradParam, headNum, inputLayout, scaleValue, keepProb, preTokens, nextTokens,
               sparseMode, innerPrecise);
    ATB_FIELDS(train::LaserAttentionParam, headNum, inputLayout, scaleValue, keepProb, preTokens, nextTokens,
               sparseMode, innerPrecise);
    ATB_FIELDS(train::PadWithHiddenStateParam, qSeqLen, maxSeqLen);
    ATB_ALL_FIELDS(train::RmsNormBackwardParam, rsv);
    ATB_FIELDS(train::RopeGradParam, qSeqLen);
    ATB_FIELDS(train::StridedBatchMatmulParam, transposeA, transposeB, batch, headNum, m, n, k, lda, ldb, ldc, strideA,
               strideB, strideC);
    ATB_FIELDS(train::UnpadWithHiddenStateParam, qSeqLen, maxSeqLen);
}

} // namespace atb_py::json
