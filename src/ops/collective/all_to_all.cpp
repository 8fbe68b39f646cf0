// AllToAll, AllToAllV and AllToAllVV2.
#include "ops/collective/patterns.h"

namespace atb {
namespace {

constexpr int64_t TRANSPOSED_WIDTH_LIMIT = 23040;
constexpr int64_t MAX_TRANSPOSED_BYTES = int64_t{190} << 20;

void CheckAllToAll(const infer::AllToAllParam &p)
{
    Group(p).Check({"hccl", "lccl"});
    ATB_REQUIRE(p.transpose == (p.backend == "lccl"), ERROR_INVALID_PARAM,
                "backend is \"{}\" and transpose is {}; use \"lccl\" with transpose, and \"hccl\" without", p.backend,
                p.transpose);
    ATB_REQUIRE(!p.transpose || p.rankSize % 2 == 0, ERROR_INVALID_PARAM, "rankSize is {}; lccl needs an even one",
                p.rankSize);
}

void InferAllToAll(const infer::AllToAllParam &p, In in, Out out)
{
    if (!p.transpose) {
        return;
    }
    const Desc &x = in["x"];
    const int64_t size = Group(p).RequireSize();
    x.RequireRank({2}, ERROR_INVALID_TENSOR_DIM_NUM);
    x.RequireMultiple(1, size, ERROR_INVALID_TENSOR_DIM);
    ATB_REQUIRE(x[1] / size < TRANSPOSED_WIDTH_LIMIT && x.Bytes() <= MAX_TRANSPOSED_BYTES, ERROR_INVALID_TENSOR_DIM,
                "x is {}; with transpose, each rank's share must have fewer than {} columns, and x at most 190 MiB",
                TensorDesc(x), TRANSPOSED_WIDTH_LIMIT);
    if (in.IsSetup()) {
        in.Output(0).RequireRank({2}, ERROR_INVALID_TENSOR_DIM_NUM);
    }
    out[0] = x.WithShape({x[0] * size, x[1] / size});
}

void PlanAllToAll(const infer::AllToAllParam &p, In in, KernelPlan &plan)
{
    const Desc &x = in["x"];
    const auto checkEvenPieces = [&](int size) {
        ATB_REQUIRE(x.Numel() % size == 0, ERROR_INVALID_TENSOR_DIM,
                    "x has {} elements, which do not divide among {} ranks", x.Numel(), size);
    };
    checkEvenPieces(std::max(p.rankSize, 1));
    Operand pieces = "x";
    if (p.transpose) {
        const int64_t width = x[1] / p.rankSize;
        infer::TransposeParam columnsFirst;
        columnsFirst.perm = {1, 0, 2};
        pieces = plan.Temp(x.WithShape({p.rankSize, x[0], width}));
        plan.AddOperation(columnsFirst, {plan.View("x", x.WithShape({x[0], p.rankSize, width}))}, {pieces});
    }
    AddCollective(plan, Group(p), pieces, "output", [&](int, int size) {
        checkEvenPieces(size);
        Collective call = Moving(Format("AllToAll{} of {}", p.transpose ? " (transposed)" : "", TensorDesc(x)),
                                 RanksFrom(0, size), x.dtype);
        call.sends = call.receives = EqualPieces(x.Bytes(), size);
        return call;
    });
}

/// The four lists of AllToAllV, whether they are fields or inputs.
struct UnevenExchange {
    explicit UnevenExchange(const infer::AllToAllVParam &p)
        : sent{"sendCounts", p.sendCounts, "sdispls", p.sdispls},
          received{"recvCounts", p.recvCounts, "rdispls", p.rdispls}
    {
    }
    explicit UnevenExchange(In in)
        : sent(HostRanges(in, "sendCounts", "sdispls")), received(HostRanges(in, "recvCounts", "rdispls"))
    {
    }

    void CheckEntries(int64_t size) const
    {
        sent.CheckEntries(size);
        received.CheckEntries(size);
    }

    /// Returns the number of elements that arrive.
    int64_t CheckRanges(const Desc &x) const
    {
        const int64_t total = received.Total();
        ATB_REQUIRE(total > 0, ERROR_INVALID_PARAM, "recvCounts is {}; each rank must receive something",
                    received.counts);
        sent.CheckWithin(x.Numel(), "x", ERROR_INVALID_PARAM);
        received.CheckWithin(total, "the output", ERROR_INVALID_PARAM);
        return total;
    }

    void AddTo(KernelPlan &plan, const Group &group, aclDataType dtype) const
    {
        received.CheckApart();
        AddCollective(plan, group, "x", "output", [&](int, int size) {
            Collective call = Moving(Format("AllToAllV of {}", dtype), RanksFrom(0, size), dtype);
            call.sends = sent.Pieces(dtype);
            call.receives = received.Pieces(dtype);
            call.comparesCounts = true;
            return call;
        });
    }

    Ranges sent, received;
};

} // namespace

ATB_DEFINE_OP(AllToAllOperation, infer::AllToAllParam)
    .CheckParam(CheckAllToAll)
    .InferShape(InferAllToAll)
    .Plan(PlanAllToAll);

ATB_DEFINE_OP(AllToAllVOperation, infer::AllToAllVParam)
    .CheckParam([](const auto &p) {
        Group(p).Check({"hccl"});
        UnevenExchange(p).CheckEntries(p.rankSize);
    })
    .InferShape([](const auto &p, In in, Out out) {
        out[0] = in["x"].WithShape({1, UnevenExchange(p).CheckRanges(in["x"])});
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) { UnevenExchange(p).AddTo(plan, Group(p), in["x"].dtype); });

ATB_DEFINE_OP(AllToAllVV2Operation, infer::AllToAllVV2Param)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.rank != -1 || p.rankSize <= 1, ERROR_INVALID_PARAM, "rank is -1, its default; use 0 to {}",
                    p.rankSize - 1);
        Group(p).Check({"hccl"});
    })
    .InferShape([](const auto &, In in, Out out) { out[0] = in["x"].WithShape({1, in["shapeHint"][0]}); })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        const UnevenExchange exchange(in);
        exchange.CheckEntries(p.rankSize);
        in.Output(0).RequireDim(1, exchange.CheckRanges(in["x"]), ERROR_INVALID_TENSOR_DIM,
                                "the sum of recvCounts, which must also be the length of shapeHint");
        exchange.AddTo(plan, Group(p, ERROR_INTERNAL_ERROR), in["x"].dtype);
    });
ATB_UPDATABLE_OP(AllToAllVV2Operation, infer::AllToAllVV2Param);

} // namespace atb
