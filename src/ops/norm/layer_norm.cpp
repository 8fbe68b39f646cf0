#include "ops/norm/norm_plan.h"

namespace atb {
namespace {

using Layer = infer::LayerNormParam;

template <class Settings> void CheckResidualSettings(const Settings &settings)
{
    RequireUnquantOrInt8(settings.quantType);
    RequireEpsilon(settings.epsilon, "epsilon");
    ATB_REQUIRE(settings.opMode == 0, ERROR_INVALID_PARAM, "opMode is {}; it must be 0", settings.opMode);
}

void CheckLayerNorm(const Layer &p)
{
    RequireZeroRsv(p.normParam);
    RequireZeroRsv(p.preNormParam);
    RequireZeroRsv(p.postNormParam);
    if (p.layerType == Layer::LAYER_NORM_NORM) {
        RequireUnquantOrInt8(p.normParam.quantType);
        RequireEpsilon(p.normParam.epsilon, "epsilon");
        RequireSymmetric(p.normParam.dynamicQuantType);
    } else if (p.layerType == Layer::LAYER_NORM_PRENORM) {
        ATB_REQUIRE(p.preNormParam.quantType == infer::QUANT_UNQUANT, ERROR_INVALID_PARAM,
                    "quantType is {}; LAYER_NORM_PRENORM has only QUANT_UNQUANT", p.preNormParam.quantType);
        CheckResidualSettings(p.preNormParam);
    } else {
        ATB_REQUIRE(p.layerType == Layer::LAYER_NORM_POSTNORM, ERROR_INVALID_PARAM,
                    "layerType is {}; use LAYER_NORM_NORM, LAYER_NORM_PRENORM or LAYER_NORM_POSTNORM", p.layerType);
        CheckResidualSettings(p.postNormParam);
    }
}

void RequireGammaCoversAxes(int64_t beginNormAxis, In in)
{
    const Desc &x = in["x"], &gamma = in["gamma"];
    const int64_t first = x.Rank() - gamma.Rank();
    ATB_REQUIRE(beginNormAxis == first || beginNormAxis == -gamma.Rank(), ERROR_INVALID_PARAM,
                "beginNormAxis is {}, but x has shape {} and gamma has shape {}; use {} or {}", beginNormAxis, x.shape,
                gamma.shape, first, -gamma.Rank());
}

void RequireGammaFits(In in)
{
    ATB_REQUIRE(in["gamma"].Rank() <= in["x"].Rank(), ERROR_INVALID_TENSOR_DIM,
                "gamma has shape {}; it must be the last dimensions of x, {}", in["gamma"].shape, in["x"].shape);
}

void RequireWidthOfX(In in, Status status)
{
    for (const char *name : {"residual", "gamma", "beta"}) {
        if (in.Has(name)) {
            in[name].RequireDim(-1, in["x"][-1], status, "the last dimension of x");
        }
    }
}

void RequireTrailingGammaAndBeta(In in)
{
    RequireTrailingShape(in["gamma"], in["x"], in["gamma"].Rank());
    RequireTrailingShape(in["beta"], in["x"], in["gamma"].Rank());
}

void CheckWidths(In in, bool isDynamic)
{
    in["x"].RequireMultiple(-1, 16, ERROR_INVALID_TENSOR_SIZE);
    RequireWidthOfX(in, ERROR_INVALID_TENSOR_SIZE);
    if (isDynamic) {
        RequireWidthAtMost(in["x"], WIDEST_DYNAMIC_NORM, ERROR_INVALID_TENSOR_SIZE);
    }
}

void InferLayerNorm(const Layer &p, In in, Out out)
{
    const Desc &x = in["x"];
    const bool isPlain = p.layerType == Layer::LAYER_NORM_NORM, isDynamic = isPlain && IsDynamic(p.normParam);
    if (isPlain && p.normParam.quantType == infer::QUANT_UNQUANT) {
        RequireGammaFits(in);
        RequireGammaCoversAxes(p.normParam.beginNormAxis, in);
        RequireWidthOfX(in, ERROR_INVALID_TENSOR_SIZE);
        return RequireTrailingGammaAndBeta(in);
    }
    if (in.IsSetup()) {
        CheckWidths(in, isDynamic); // ATB's Setup has only these checks, so there they come first.
    }
    ATB_REQUIRE(!isDynamic || x.Rank() > 1, ERROR_INVALID_TENSOR_DIM, "x has shape {}; its rank must be at least 2",
                x.shape);
    if (in.Has("residual")) {
        in["residual"].RequireShape(x.Extents(), ERROR_INVALID_TENSOR_DIM_NUM, ERROR_INVALID_TENSOR_DIM);
    }
    CheckWidths(in, isDynamic);
    if (in.Has("scale")) {
        in["scale"].RequireShape({1}, ERROR_INVALID_TENSOR_SIZE);
        in["offset"].RequireShape({1}, ERROR_INVALID_TENSOR_SIZE);
        out[isPlain ? 0 : 1].dtype = ACL_INT8;
    }
    RequireOneRow(in["gamma"], x);
    RequireOneRow(in["beta"], x);
    if (isDynamic) {
        out[0].dtype = ACL_INT8;
        out[1] = FloatForEachRow(x);
    }
}

NormTiling TileLayerNorm(const Desc &x, int64_t width, float epsilon, float residualScale = 1)
{
    NormTiling t = TileNorm(x, width, epsilon);
    t.options.centred = true;
    t.options.residualScale = residualScale;
    return t;
}

void PlanLayerNorm(const Layer &p, In in, KernelPlan &plan)
{
    const Desc &x = in["x"];
    const int64_t width = in["gamma"].Numel();
    if (p.layerType == Layer::LAYER_NORM_PRENORM) {
        return AddNormKernel(TileLayerNorm(x, width, p.preNormParam.epsilon, p.preNormParam.zoomScaleValue), in, plan,
                             "resOut");
    }
    if (p.layerType == Layer::LAYER_NORM_POSTNORM) {
        NormTiling t = TileLayerNorm(x, width, p.postNormParam.epsilon, p.postNormParam.zoomScaleValue);
        t.result = in.Has("scale") ? NormResult::PLAIN_AND_INT8 : NormResult::PLAIN;
        return AddNormKernel(t, in, plan, "quantized");
    }
    NormTiling t = TileLayerNorm(x, width, p.normParam.epsilon);
    if (IsDynamic(p.normParam)) {
        t.result = NormResult::DYNAMIC_INT8;
        return AddNormKernel(t, in, plan, "scale");
    }
    t.result = in.Has("scale") ? NormResult::INT8_THROUGH_HALF : NormResult::PLAIN;
    AddNormKernel(t, in, plan);
}

} // namespace

ATB_DEFINE_OP(LayerNormOperation, infer::LayerNormParam)
    .CheckParam(CheckLayerNorm)
    .InferShape(InferLayerNorm)
    .Plan(PlanLayerNorm);

ATB_DEFINE_OP(LayerNormWithStrideOperation, infer::LayerNormWithStrideParam)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.layerType == infer::LayerNormWithStrideParam::LAYER_NORM_NORM, ERROR_INVALID_PARAM,
                    "layerType is {}; use LAYER_NORM_NORM", p.layerType);
        ATB_REQUIRE(p.normParam.quantType == infer::QUANT_UNQUANT, ERROR_INVALID_PARAM,
                    "quantType is {}; use QUANT_UNQUANT", p.normParam.quantType);
        RequireSymmetric(p.normParam.dynamicQuantType);
        RequireEpsilon(p.normParam.epsilon, "epsilon");
    })
    .InferShape([](const auto &p, In in, Out) {
        RequireGammaFits(in);
        RequireWidthOfX(in, ERROR_INVALID_TENSOR_DIM);
        RequireGammaCoversAxes(p.normParam.beginNormAxis, in);
        RequireTrailingGammaAndBeta(in);
        CheckStrideShapes(in);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        NormTiling t = TileLayerNorm(in["x"], in["gamma"].Numel(), p.normParam.epsilon);
        ReadThroughStrides(t, in["gamma"].Rank(), in, plan);
        AddNormKernel(t, in, plan);
    });

ATB_DEFINE_OP(CohereLayerNormOperation, infer::CohereLayerNormParam)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(!(p.epsilon < 2e-38), ERROR_INVALID_PARAM, "epsilon is {}; use at least 2e-38", p.epsilon);
    })
    .InferShape([](const auto &, In in, Out) {
        in["x"].RequireRank({3, 4}, ERROR_INVALID_TENSOR_DIM);
        RequireTrailingShape(in["gamma"], in["x"], 2);
        in["x"].RequireMultiple(-1, 4, ERROR_INVALID_TENSOR_DIM);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        NormTiling t = TileLayerNorm(in["x"], in["x"][-1], p.epsilon);
        t.gammaRows = in["gamma"][0];
        AddNormKernel(t, in, plan);
    });

} // namespace atb
