#include "ops/elementwise/map_plan.h"

namespace atb {
namespace {

TensorDesc WithLastExtent(TensorDesc desc, int64_t extent)
{
    desc.shape.dims[desc.shape.dimNum - 1] = extent;
    return desc;
}

void RequireEvenWidth(const Desc &x)
{
    ATB_REQUIRE(x[-1] % 2 == 0, ERROR_INVALID_TENSOR_DIM,
                "x has shape {}; its last dimension holds the gates and then the values, so it must be even", x.shape);
}

void InferActivation(const infer::ActivationParam &p, In in, Out out)
{
    const Desc &x = in["x"];
    if (p.activationType == infer::ACTIVATION_SWIGLU_FORWARD) {
        if (in.IsSetup()) {
            RequireEvenWidth(x);
        }
        out[0] = WithLastExtent(x, x[-1] / 2);
    } else if (p.activationType == infer::ACTIVATION_SWIGLU_BACKWARD) {
        Shape doubled = in["dy"].Extents();
        doubled.back() *= 2;
        x.RequireShape(doubled, ERROR_INVALID_TENSOR_DIM);
        out[0] = x;
    }
}

void PlanActivation(const infer::ActivationParam &p, In in, KernelPlan &plan)
{
    constexpr float FAST_GELU_SLOPE = 1.702f;
    const simd::FloatMapLoops &loops = FloatMapsFor(in[0]);
    switch (p.activationType) {
    case infer::ACTIVATION_RELU:
        return PlanMap(in, plan, loops.relu);
    case infer::ACTIVATION_GELU:
        return PlanMap(in, plan, p.geluMode == infer::ActivationParam::NONE_MODE ? loops.geluErf : loops.geluTanh);
    case infer::ACTIVATION_FAST_GELU:
    case infer::ACTIVATION_FASTER_GELU_FORWARD:
        return PlanMap(in, plan, loops.swish, {FAST_GELU_SLOPE});
    case infer::ACTIVATION_SWISH:
        return PlanMap(in, plan, loops.swish, {p.scale});
    case infer::ACTIVATION_LOG:
        return PlanMap(in, plan, loops.log);
    case infer::ACTIVATION_SIGMOID:
        return PlanMap(in, plan, loops.sigmoid);
    case infer::ACTIVATION_SWIGLU_FORWARD:
        return PlanMapOfHalves(in, plan, loops.swiglu);
    default:
        const Desc &dy = in["dy"];
        const kernels::SwigluGradientTiling t{kernels::SplitEvenly(dy.Product(0, -1), 2 * dy[-1]), dy[-1]};
        plan.Add("SwigluGradientKernel", t, t.rows.Blocks(), {"dy", "x"}, {"output"});
        plan.AllowAliasing("output", "x");
    }
}

} // namespace

ATB_DEFINE_OP(ActivationOperation, infer::ActivationParam)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.activationType > infer::ACTIVATION_UNDEFINED && p.activationType < infer::ACTIVATION_MAX,
                    ERROR_INVALID_PARAM, "activationType is {}; use 1 to 9, such as ACTIVATION_SWISH",
                    p.activationType);
        ATB_REQUIRE(p.dim == -1, ERROR_INVALID_PARAM, "dim is {}; it must be -1", p.dim);
    })
    .InferShape(InferActivation)
    .Plan(PlanActivation);

ATB_DEFINE_OP(SwigluQuantOperation, infer::SwigluQuantParam)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.quantType == infer::SwigluQuantParam::QUANT_TYPE_PER_TOKEN, ERROR_INVALID_PARAM,
                    "quantType is {}; use QUANT_TYPE_PER_TOKEN", p.quantType);
    })
    .InferShape([](const auto &, In in, Out out) {
        constexpr int64_t WIDEST = 2 * 7856;
        const Desc &x = in["x"];
        x.RequireRank({2}, ERROR_INVALID_TENSOR_DIM_NUM);
        RequireEvenWidth(x);
        ATB_REQUIRE(x[1] <= WIDEST, ERROR_INVALID_TENSOR_DIM, "x has shape {}; its last dimension must be at most {}",
                    x.shape, WIDEST);
        out[0] = MakeDesc(ACL_INT8, {x[0], x[1] / 2});
        out[1] = MakeDesc(ACL_FLOAT, {x[0]});
    })
    .Plan([](const auto &, In in, KernelPlan &plan) {
        const Desc &x = in["x"];
        const kernels::DynamicQuantTiling t{kernels::SplitEvenly(x[0], x[1]), x[1] / 2, x[1] / 2};
        plan.Add("DynamicQuantKernel", t, t.rows.Blocks(), {"x"}, {"y", "scale"});
    });

} // namespace atb
