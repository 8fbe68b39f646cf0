// AllReduce, ReduceScatter and ReduceScatterV.
#include "host/collective/dequantise_groups.h"
#include "ops/collective/patterns.h"

namespace atb {
namespace {

using AllReduce = infer::AllReduceParam;

constexpr int64_t MAX_QUANT_CHANNELS = 4194304;

bool IsQuantised(const AllReduce &p) { return p.quantType != AllReduce::QUANT_TYPE_UNQUANT; }

void CheckProdDtype(const std::string &reduction, const Desc &x)
{
    ATB_REQUIRE(reduction != "prod" || (x.dtype != ACL_INT16 && x.dtype != ACL_BF16), ERROR_INVALID_TENSOR_DTYPE,
                "x is {}, for which hccl has no \"prod\"; use float16, float32, int8 or int32", x.dtype);
}

void CheckAllReduce(const AllReduce &p)
{
    Group(p).Check({"hccl", "lccl"});
    CheckReduction("allReduceType", p.allReduceType, p.backend == "hccl");
    ATB_REQUIRE(p.quantType >= 0 && p.quantType < AllReduce::QUANT_TYPE_MAX, ERROR_INVALID_PARAM,
                "quantType is {}; use QUANT_TYPE_UNQUANT, QUANT_TYPE_PER_TENSOR or QUANT_TYPE_PER_CHANNEL",
                p.quantType);
    ATB_REQUIRE(!IsQuantised(p) || (p.backend == "lccl" && p.allReduceType == "sum" && p.outDataType == ACL_FLOAT16),
                ERROR_INVALID_PARAM,
                "a quantType needs backend \"lccl\", allReduceType \"sum\" and outDataType float16");
}

void InferAllReduce(const AllReduce &p, In in, Out out)
{
    const Desc &x = in["x"];
    ATB_REQUIRE(p.backend != "lccl" || x.dtype != ACL_INT64, ERROR_INVALID_TENSOR_DTYPE,
                "x is int64, which lccl does not reduce; use backend \"hccl\"");
    CheckProdDtype(p.allReduceType, x);
    if (!IsQuantised(p)) {
        return;
    }
    const Desc &scale = in["scale"];
    const bool perChannel = p.quantType == AllReduce::QUANT_TYPE_PER_CHANNEL;
    x.RequireMultiple(-1, 16, ERROR_INVALID_TENSOR_DIM);
    ATB_REQUIRE(!perChannel || x[-1] <= MAX_QUANT_CHANNELS, ERROR_INVALID_TENSOR_DIM,
                "x has shape {}; per channel, its last dimension may be at most {}", x.shape, MAX_QUANT_CHANNELS);
    in["offset"].RequireShape({1}, ERROR_INVALID_TENSOR_DIM);
    scale.RequireRank({1, 2}, ERROR_INVALID_TENSOR_DIM_NUM);
    scale.RequireShape(!perChannel         ? Shape{1}
                       : scale.Rank() == 1 ? Shape{x[-1]}
                                           : Shape{1, x[-1]},
                       ERROR_INVALID_TENSOR_DIM);
    out[0] = x.As(ACL_FLOAT16);
}

/// The sum is taken in float32, so that it is rounded once.
void PlanQuantisedAllReduce(const AllReduce &p, const Desc &x, KernelPlan &plan)
{
    const Operand values = plan.Temp(x.As(ACL_FLOAT));
    const kernels::TermGroups channels =
        p.quantType == AllReduce::QUANT_TYPE_PER_CHANNEL ? kernels::TermGroups{1, 1} : kernels::TermGroups{};
    const kernels::DequantiseGroupsTiling tiling{
        kernels::SplitEvenly(x.Numel() / x[-1], x[-1]), x[-1], {}, channels, true};
    plan.Add("DequantiseGroupsKernel", tiling, tiling.rows.Blocks(), {"x", "offset", "scale"}, {values});
    AddCollective(plan, Group(p), values, values, [&](int, int size) {
        Collective call = AllReducing("AllReduce", RanksFrom(0, size), values.tensor.desc, "sum");
        call.description = Format("AllReduce (quantised sum) of {}", TensorDesc(x));
        return call;
    });
    infer::ElewiseParam cast;
    cast.elewiseType = infer::ElewiseParam::ELEWISE_CAST;
    cast.outTensorType = ACL_FLOAT16;
    plan.AddOperation(cast, {values}, {"output"});
}

void PlanAllReduce(const AllReduce &p, In in, KernelPlan &plan)
{
    if (IsQuantised(p)) {
        return PlanQuantisedAllReduce(p, in["x"], plan);
    }
    plan.AllowAliasing("output", "x");
    AddCollective(plan, Group(p), "x", "output", [&](int, int size) {
        return AllReducing("AllReduce", RanksFrom(0, size), in["x"], p.allReduceType);
    });
}

void PlanReduceScatterV(const infer::ReduceScatterVParam &p, In in, KernelPlan &plan)
{
    const Desc &x = in["x"], &output = in.Output(0);
    const Ranges sent = HostRanges(in, "sendCounts", "sdispls");
    const int64_t recvCount = in.Host("recvCount")[0];
    CheckReduction("reduceType", p.reduceType, false);
    sent.CheckEntries(p.rankSize);
    sent.CheckWithin(x.Numel(), "x", ERROR_INVALID_PARAM);
    ATB_REQUIRE(recvCount <= output.Numel(), ERROR_INVALID_PARAM,
                "recvCount is {}, but output has shape {}; make y longer", recvCount, output.shape);
    const auto checkOwnCount = [&](int rank) {
        ATB_REQUIRE(recvCount == sent.counts[rank], ERROR_INVALID_PARAM,
                    "recvCount is {}, but sendCounts[{}] is {}; they must be equal", recvCount, rank,
                    sent.counts[rank]);
    };
    if (p.hcclComm == nullptr && p.rank >= 0 && p.rank < p.rankSize) {
        checkOwnCount(p.rank); // Before the others are waited for.
    }
    AddCollective(plan, Group(p, ERROR_INTERNAL_ERROR), "x", "output", [&](int rank, int size) {
        checkOwnCount(rank);
        Collective call =
            Reducing(Format("ReduceScatterV ({}) of {} with sendCounts {}", p.reduceType, x.dtype, sent.counts),
                     RanksFrom(0, size), x.dtype, p.reduceType);
        call.sends = sent.Pieces(x.dtype);
        call.zeroed = {call.sends[rank].bytes, static_cast<size_t>(output.Bytes()) - call.sends[rank].bytes};
        return call;
    });
}

} // namespace

ATB_DEFINE_OP(AllReduceOperation, infer::AllReduceParam)
    .CheckParam(CheckAllReduce)
    .InferShape(InferAllReduce)
    .Plan(PlanAllReduce);

ATB_DEFINE_OP(ReduceScatterOperation, infer::ReduceScatterParam)
    .CheckParam([](const auto &p) {
        Group(p).Check({"lccl", "hccl"});
        CheckReduction("reduceType", p.reduceType, p.backend == "hccl");
    })
    .InferShape([](const auto &p, In in, Out out) {
        in["x"].RequireMultiple(0, Group(p).RequireSize(), ERROR_INVALID_TENSOR_DIM);
        CheckProdDtype(p.reduceType, in["x"]);
        out[0].shape.dims[0] /= p.rankSize;
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        AddCollective(plan, Group(p), "x", "output", [&](int, int size) {
            return ReduceScattering("ReduceScatter", RanksFrom(0, size), in["x"], p.reduceType);
        });
    });

ATB_DEFINE_OP(ReduceScatterVOperation, infer::ReduceScatterVParam)
    .CheckParam([](const auto &p) {
        if (p.rankSize < 2) {
            return Group(p).CheckBackend({"hccl"});
        }
        Group(p).Check({"hccl"});
        CheckReduction("reduceType", p.reduceType, false);
    })
    .InferShape([](const auto &p, In in, Out out) {
        in["x"].RequireRank({2}, ERROR_INVALID_TENSOR_DIM_NUM);
        CheckCountInputs(in, {p.rankSize, p.rankSize, 1});
        out[0].shape.dims[0] = in["y"][0];
    })
    .OutputErrors(ERROR_INVALID_TENSOR_DIM_NUM, ERROR_INVALID_TENSOR_DIM)
    .Plan(PlanReduceScatterV);
ATB_UPDATABLE_OP(ReduceScatterVOperation, infer::ReduceScatterVParam);

} // namespace atb
