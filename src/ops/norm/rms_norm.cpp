#include "ops/norm/norm_plan.h"

namespace atb {
namespace {

using Rms = infer::RmsNormParam;

/// The settings of the nested struct that layerType selects.
struct Selected {
    explicit Selected(const Rms &p)
        : isPlain(p.layerType == Rms::RMS_NORM_NORM), isPre(p.layerType == Rms::RMS_NORM_PRENORM),
          quantType(isPlain ? p.normParam.quantType
                    : isPre ? p.preNormParam.quantType
                            : p.postNormParam.quantType),
          epsilon(isPlain ? p.normParam.epsilon
                  : isPre ? p.preNormParam.epsilon
                          : p.postNormParam.epsilon),
          hasBias(!isPlain && (isPre ? p.preNormParam.hasBias : p.postNormParam.hasBias)),
          quantizes(quantType == infer::QUANT_INT8), hasRstd(isPlain && !quantizes && p.normParam.rstd)
    {
    }

    bool isPlain, isPre;
    infer::QuantType quantType;
    float epsilon;
    bool hasBias, quantizes, hasRstd;
};

template <class Param> void CheckEpsilons(const Param &p)
{
    RequireEpsilon(p.normParam.epsilon, "normParam.epsilon");
    RequireEpsilon(p.normParam.layerNormEps, "normParam.layerNormEps");
    RequireEpsilon(p.preNormParam.epsilon, "preNormParam.epsilon");
    RequireEpsilon(p.postNormParam.epsilon, "postNormParam.epsilon");
}

template <class Param> void ApplyModel(const Param &p, NormTiling &t)
{
    t.options.gammaOffset = p.normParam.modelType == Param::GEMMA_MODEL ? 1 : 0;
    t.options.roundBeforeGamma = p.normParam.precisionMode == Param::HIGH_PERFORMANCE_MODE;
}

/// Setup looks at these outputs before it looks at the inputs.
void CheckGivenOutputs(const Rms &p, const Selected &mode, In in)
{
    const Desc &x = in["x"], &y = in.Output("y");
    const bool anyQuantizes = p.normParam.quantType == infer::QUANT_INT8 ||
                              p.preNormParam.quantType == infer::QUANT_INT8 ||
                              p.postNormParam.quantType == infer::QUANT_INT8;
    ATB_REQUIRE(mode.quantizes || !anyQuantizes, ERROR_INVALID_TENSOR_DTYPE,
                "y is {}, but a struct that layerType does not select has QUANT_INT8; set it to QUANT_UNQUANT",
                y.dtype);
    y.RequireShape(x.Extents(), ERROR_INVALID_TENSOR_SIZE, ERROR_INVALID_TENSOR_DIM);
    if (mode.quantizes && !mode.isPlain) {
        in.Output("resOut").RequireShape(x.Extents(), ERROR_INVALID_TENSOR_SIZE, ERROR_INVALID_TENSOR_DIM);
    }
    if (mode.hasRstd && in["gamma"].Rank() <= x.Rank()) {
        in.Output("rstd").RequireShape(RstdShape(x, in["gamma"].Rank()), ERROR_INVALID_TENSOR_DIM);
    }
}

void CheckShapes(const Rms &p, const Selected &mode, In in)
{
    const Desc &x = in["x"], &gamma = in["gamma"];
    if (mode.hasRstd) {
        RequireTrailingShape(gamma, x, gamma.Rank());
    } else {
        RequireOneRow(gamma, x);
    }
    for (const char *name : {"bias", "beta"}) {
        if (in.Has(name)) {
            RequireOneRow(in[name], x);
        }
    }
    if (in.Has("residual")) {
        in["residual"].RequireShape(x.Extents(), ERROR_INVALID_TENSOR_DIM);
    }
    if (in.Has("scale")) {
        if (in.Has("beta")) {
            in["beta"].RequireShape(gamma.Extents(), ERROR_INVALID_TENSOR_DIM);
        } else {
            gamma.RequireRank({1, 2}, ERROR_INVALID_TENSOR_DIM);
        }
        in["scale"].RequireShape({1}, ERROR_INVALID_TENSOR_DIM);
        in["offset"].RequireShape({1}, ERROR_INVALID_TENSOR_DIM);
    }
    const bool postQuantizes = p.postNormParam.quantType == infer::QUANT_INT8;
    const Status status = postQuantizes ? ERROR_INVALID_TENSOR_DIM : ERROR_INVALID_TENSOR_SIZE;
    x.RequireMultiple(-1, x.dtype == ACL_FLOAT ? 8 : mode.quantizes && !in.Has("beta") ? 32 : 16, status);
    if (IsDynamic(p.normParam)) {
        RequireWidthAtMost(x, WIDEST_DYNAMIC_NORM, status);
    }
}

void CheckCombination(const Rms &p, const Selected &mode, In in)
{
    const Rms::NormParam &norm = p.normParam;
    const int specials = (mode.quantizes || norm.quantType == infer::QUANT_INT8) + norm.rstd +
                         (norm.modelType == Rms::GEMMA_MODEL) + (norm.precisionMode == Rms::HIGH_PERFORMANCE_MODE);
    ATB_REQUIRE(specials <= 1, ERROR_INVALID_PARAM,
                "use at most one of QUANT_INT8, rstd, GEMMA_MODEL and HIGH_PERFORMANCE_MODE");
    ATB_REQUIRE(!(p.preNormParam.hasBias && p.preNormParam.quantType == infer::QUANT_INT8) &&
                    !(p.postNormParam.hasBias && p.postNormParam.quantType == infer::QUANT_INT8),
                ERROR_INVALID_PARAM, "hasBias does not go with QUANT_INT8");
    ATB_REQUIRE(in.Has("bias") == mode.hasBias, ERROR_INVALID_PARAM,
                "hasBias is set in the struct that layerType does not select; set it in {}",
                mode.isPre ? "preNormParam" : "postNormParam");
}

void InferRmsNorm(const Rms &p, In in, Out out)
{
    const Selected mode(p);
    const Desc &x = in["x"];
    if (in.IsSetup()) {
        CheckGivenOutputs(p, mode, in);
    }
    ATB_REQUIRE(!p.normParam.rstd || x.dtype == ACL_FLOAT, ERROR_INVALID_TENSOR_DTYPE,
                "x is {}; with rstd it must be float32", x.dtype);
    ATB_REQUIRE(p.normParam.precisionMode != Rms::HIGH_PERFORMANCE_MODE || x.dtype == ACL_FLOAT16,
                ERROR_INVALID_TENSOR_DTYPE, "x is {}; with HIGH_PERFORMANCE_MODE it must be float16", x.dtype);
    CheckShapes(p, mode, in);
    CheckCombination(p, mode, in);

    out[0].dtype = mode.quantizes ? ACL_INT8 : x.dtype;
    if (mode.hasRstd) {
        out[1] = x.WithShape(RstdShape(x, in["gamma"].Rank()));
    } else if (mode.isPlain && IsDynamic(p.normParam)) {
        out[1] = FloatForEachRow(x);
    }
}

void PlanRmsNorm(const Rms &p, In in, KernelPlan &plan)
{
    const Selected mode(p);
    NormTiling t = TileNorm(in["x"], in["gamma"].Numel(), mode.epsilon);
    if (!mode.isPlain) {
        t.result = !mode.quantizes ? NormResult::PLAIN : mode.isPre ? NormResult::INT8 : NormResult::INT8_AND_PLAIN;
        return AddNormKernel(t, in, plan, "resOut");
    }
    ApplyModel(p, t);
    if (IsDynamic(p.normParam)) {
        t.result = NormResult::DYNAMIC_INT8;
        return AddNormKernel(t, in, plan, "scale");
    }
    t.result = mode.quantizes ? NormResult::INT8 : mode.hasRstd ? NormResult::PLAIN_AND_RSTD : NormResult::PLAIN;
    t.lowestInt8 = kernels::LowestInt8();
    AddNormKernel(t, in, plan, "rstd");
}

} // namespace

ATB_DEFINE_OP(RmsNormOperation, infer::RmsNormParam)
    .CheckParam([](const auto &p) {
        RequireZeroRsv(p.normParam);
        RequireZeroRsv(p.preNormParam);
        RequireZeroRsv(p.postNormParam);
        CheckEpsilons(p);
        ATB_REQUIRE(p.layerType >= Rms::RMS_NORM_NORM && p.layerType <= Rms::RMS_NORM_POSTNORM, ERROR_INVALID_PARAM,
                    "layerType is {}; use RMS_NORM_NORM, RMS_NORM_PRENORM or RMS_NORM_POSTNORM", p.layerType);
        RequireUnquantOrInt8(Selected(p).quantType);
        if (p.layerType == Rms::RMS_NORM_NORM) {
            RequireSymmetric(p.normParam.dynamicQuantType);
        }
    })
    .InferShape(InferRmsNorm)
    .Plan(PlanRmsNorm);

ATB_DEFINE_OP(RmsNormWithStrideOperation, infer::RmsNormWithStrideParam)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.layerType == infer::RmsNormWithStrideParam::RMS_NORM_NORM, ERROR_INVALID_PARAM,
                    "layerType is {}; use RMS_NORM_NORM", p.layerType);
        ATB_REQUIRE(p.normParam.quantType == infer::QUANT_UNQUANT &&
                        p.normParam.dynamicQuantType == infer::DYNAMIC_QUANT_UNDEFINED && !p.normParam.rstd,
                    ERROR_INVALID_PARAM, "it has neither quantisation nor rstd; leave those fields at their defaults");
        CheckEpsilons(p);
    })
    .InferShape([](const auto &, In in, Out) {
        in["x"].RequireMultiple(-1, 16, ERROR_INVALID_TENSOR_DIM);
        RequireOneRow(in["gamma"], in["x"]);
        CheckStrideShapes(in);
    })
    .OutputErrors(ERROR_INVALID_TENSOR_SIZE, ERROR_INVALID_TENSOR_DIM)
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        NormTiling t = TileNorm(in["x"], in["x"][-1], p.normParam.epsilon);
        ApplyModel(p, t);
        ReadThroughStrides(t, 1, in, plan);
        AddNormKernel(t, in, plan);
    });

} // namespace atb
