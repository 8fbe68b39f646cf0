// AllGather, AllGatherV, Broadcast, Send and Recv.
#include "ops/collective/patterns.h"

namespace atb {
namespace {

void PlanAllGatherV(const infer::AllGatherVParam &p, In in, KernelPlan &plan)
{
    const Desc &x = in["x"], &output = in.Output(0);
    const Ranges received = HostRanges(in, "recvCounts", "rdispls");
    const int64_t sendCount = in.Host("sendCount")[0];
    ATB_REQUIRE(sendCount <= x.Numel(), ERROR_INVALID_TENSOR_DIM, "sendCount is {}, but x has only {} elements",
                sendCount, x.Numel());
    received.CheckEntries(p.rankSize);
    const int64_t total = received.Total();
    ATB_REQUIRE(total > 0, ERROR_INVALID_PARAM, "recvCounts is {}; some rank must send something", received.counts);
    const auto checkOwnCount = [&](int rank) {
        ATB_REQUIRE(sendCount == received.counts[rank], ERROR_INVALID_PARAM,
                    "sendCount is {}, but recvCounts[{}] is {}; they must be equal", sendCount, rank,
                    received.counts[rank]);
    };
    if (p.hcclComm == nullptr && p.rank >= 0 && p.rank < p.rankSize) {
        checkOwnCount(p.rank); // Before the others are waited for.
    }
    for (int64_t j = 0, before = 0; j < p.rankSize; before += received.counts[j++]) {
        ATB_REQUIRE(received.displacements[j] <= before, ERROR_INVALID_PARAM,
                    "rdispls[{}] is {}, which leaves a gap; use {}, the sum of the counts before it", j,
                    received.displacements[j], before);
    }
    received.CheckWithin(output.Numel(), "output", ERROR_INVALID_TENSOR_DIM);
    received.CheckApart();
    AddCollective(plan, Group(p, ERROR_INTERNAL_ERROR), "x", "output", [&](int rank, int size) {
        checkOwnCount(rank);
        Collective call = Moving(Format("AllGatherV of {} with recvCounts {}", x.dtype, received.counts),
                                 RanksFrom(0, size), x.dtype);
        call.receives = received.Pieces(x.dtype);
        call.sends.assign(size, {0, call.receives[rank].bytes});
        const size_t filled = total * call.elementBytes;
        call.zeroed = {filled, output.Bytes() - filled};
        return call;
    });
}

void PlanBroadcast(const infer::BroadcastParam &p, In in, KernelPlan &plan)
{
    const Desc &x = in["x"];
    AddCollective(plan, Group(p), "x", "x", [&](int rank, int size) {
        ATB_REQUIRE(p.rankRoot >= 0 && p.rankRoot < size, ERROR_INVALID_PARAM, "rankRoot is {}; use 0 to {}",
                    p.rankRoot, size - 1);
        Collective call =
            Moving(Format("Broadcast from rank {} of {}", p.rankRoot, TensorDesc(x)), RanksFrom(0, size), x.dtype);
        const Piece whole{0, static_cast<size_t>(x.Bytes())};
        if (rank == p.rankRoot) {
            call.sends.assign(size, whole);
        } else {
            call.receives[p.rankRoot] = whole;
        }
        return call;
    });
}

void CheckPeer(const char *field, int64_t peer, int rank, int size)
{
    ATB_REQUIRE(peer != rank && peer < size, ERROR_INVALID_PARAM,
                "{} is {}; it must be below rankSize, {}, and differ from rank, {}", field, peer, size, rank);
}

/// Both sides describe it alike.
Collective Passing(int from, int to, const TensorDesc &x)
{
    return Moving(Format("Send/Recv from rank {} to rank {} of {}", from, to, x),
                  {std::min(from, to), std::max(from, to)}, x.dtype);
}

} // namespace

ATB_DEFINE_OP(AllGatherOperation, infer::AllGatherParam)
    .CheckParam([](const auto &p) { Group(p).Check({"hccl", "lccl"}); })
    .InferShape([](const auto &p, In in, Out out) {
        Shape shape = in["x"].Extents();
        ATB_REQUIRE(shape.size() < MAX_DIM, ERROR_INVALID_TENSOR_DIM,
                    "x has shape {}; the output gains an axis, so use rank 1 to 7", shape);
        shape.insert(shape.begin(), Group(p).RequireSize());
        out[0] = in["x"].WithShape(shape);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        AddCollective(plan, Group(p), "x", "output",
                      [&](int, int size) { return AllGathering("AllGather", RanksFrom(0, size), in["x"]); });
    });

ATB_DEFINE_OP(AllGatherVOperation, infer::AllGatherVParam)
    .CheckParam([](const auto &p) {
        ATB_REQUIRE(p.rankSize >= 2, ERROR_INVALID_PARAM, "rankSize is {}; use 2 or more", p.rankSize);
        Group(p).Check({"hccl"});
    })
    .InferShape([](const auto &p, In in, Out out) {
        CheckCountInputs(in, {1, p.rankSize, p.rankSize});
        out[0].shape.dims[0] = in["y"][0];
    })
    .OutputErrors(ERROR_INVALID_TENSOR_DIM_NUM, ERROR_INVALID_TENSOR_DIM)
    .Plan(PlanAllGatherV);
ATB_UPDATABLE_OP(AllGatherVOperation, infer::AllGatherVParam);

ATB_DEFINE_OP(BroadcastOperation, infer::BroadcastParam)
    .CheckParam([](const auto &p) { Group(p).Check({"hccl", "lccl"}); })
    .Plan(PlanBroadcast);

ATB_DEFINE_OP(SendOperation, infer::SendParam)
    .CheckParam([](const auto &p) {
        Group(p).Check({"hccl"});
        CheckPeer("destRank", p.destRank, p.rank, p.rankSize);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        AddCollective(plan, Group(p), "x", Operand(), [&](int rank, int size) {
            CheckPeer("destRank", p.destRank, rank, size);
            const auto peer = static_cast<int>(p.destRank);
            Collective call = Passing(rank, peer, in["x"]);
            call.sends[peer > rank].bytes = in["x"].Bytes();
            return call;
        });
    });

ATB_DEFINE_OP(RecvOperation, infer::RecvParam)
    .CheckParam([](const auto &p) {
        Group(p).Check({"hccl"});
        CheckPeer("srcRank", p.srcRank, p.rank, p.rankSize);
    })
    .Plan([](const auto &p, In in, KernelPlan &plan) {
        plan.AllowAliasing("output", "x");
        AddCollective(plan, Group(p), "x", "output", [&](int rank, int size) {
            CheckPeer("srcRank", p.srcRank, rank, size);
            const auto peer = static_cast<int>(p.srcRank);
            Collective call = Passing(peer, rank, in["x"]);
            call.receives[peer > rank].bytes = in["x"].Bytes();
            return call;
        });
    });

} // namespace atb
