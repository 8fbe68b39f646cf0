// RmsNorm fused with a gather, and its gradient.
#include "ops/norm/norm_plan.h"

namespace atb {

ATB_DEFINE_OP(GatherPreRmsNormOperation, infer::GatherPreRmsNormParam)
    .CheckParam([](const auto &p) { RequireEpsilon(p.epsilon, "epsilon"); })
    .InferShape([](const auto &, In in, Out out) {
        const Desc &x = in["x"];
        x.RequireRank({2}, ERROR_INVALID_TENSOR_DIM);
        RequireWidthAtMost(x, 7680, ERROR_INVALID_TENSOR_DIM);
        x.RequireMultiple(1, 16, ERROR_INVALID_TENSOR_DIM);
        in["resIn"].RequireShape({in["resIn"][0], x[1]}, ERROR_INVALID_TENSOR_DIM);
        in["indices"].RequireShape({x[0]}, ERROR_INVALID_TENSOR_DIM);
        in["gamma"].RequireShape({1, x[1]}, ERROR_INVALID_TENSOR_DIM);
        out[0].dtype = ACL_FLOAT;
    })
    .OutputErrors(ERROR_INVALID_TENSOR_SIZE, ERROR_INVALID_TENSOR_DIM)
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        const Desc &x = in["x"];
        const kernels::NormIndexCheckTiling check{x[0], 0, in["resIn"][0], "the number of rows of resIn"};
        const NormTiling t = TileNorm(x, x[1], p.epsilon);
        plan.Add("NormIndexCheckKernel", check, 1, {"indices"}, {});
        plan.Add("NormKernel", t, t.rows.Blocks(), {"x", "gamma", "", "", "resIn", "indices", "", ""}, {"y", "resOut"});
        plan.AllowAliasing("resOut", "x");
    });

ATB_DEFINE_OP(RmsNormBackwardOperation, train::RmsNormBackwardParam)
    .InferShape([](const auto &, In in, Out out) {
        const Desc &x = in["x"], &gamma = in["gamma"];
        RequireTrailingShape(gamma, x, gamma.Rank());
        in["dy"].RequireShape(x.Extents(), ERROR_INVALID_TENSOR_DIM);
        ATB_REQUIRE(in["rstd"].Numel() == x.Numel() / gamma.Numel(), ERROR_INVALID_TENSOR_DIM,
                    "rstd has shape {}; it must be {}", in["rstd"].shape, RstdShape(x, gamma.Rank()));
        out[1] = gamma.As(ACL_FLOAT);
    })
    .Plan([](const auto &, In in, KernelPlan &plan) {
        // Each block sums its own share of dgamma, so that the order of additions is fixed.
        constexpr int64_t MAX_SHARES = 64, MIN_ROWS_FOR_A_SHARE = 16;
        const int64_t width = in["gamma"].Numel(), rows = in["x"].Numel() / width;
        const kernels::EvenSplit byRows =
            kernels::SplitEvenly(rows, width, std::min(MAX_SHARES, CeilDiv(rows, MIN_ROWS_FOR_A_SHARE)));
        const kernels::NormGradientTiling t{byRows, kernels::SplitEvenly(width, byRows.Blocks())};
        const Operand shares = plan.Temp(MakeDesc(ACL_FLOAT, {byRows.Blocks(), width}));
        plan.Add("NormGradientKernel", t, t.rows.Blocks(), {"dy", "x", "rstd", "gamma"}, {"dx", shares});
        plan.Add("NormGradientSumKernel", t, t.columns.Blocks(), {shares}, {"dgamma"});
        plan.AllowAliasing("dx", "dy");
        plan.AllowAliasing("dx", "x");
    });

} // namespace atb
