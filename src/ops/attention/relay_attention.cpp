#include <tuple>

#include "ops/attention/attention_plan.h"

namespace atb {
namespace {

using Param = infer::RelayAttentionParam;

constexpr Status DIM = ERROR_INVALID_TENSOR_DIM, RANK = ERROR_INVALID_TENSOR_DIM_NUM;

void CheckRelayParam(const Param &p)
{
    RequireHeadCounts(p.headNum, p.kvHeadNum);
    ATB_REQUIRE(KvHeadsOf(p) <= 8, ERROR_INVALID_PARAM, "there are {} key heads; set kvHeadNum to at most 8",
                KvHeadsOf(p));
    ATB_REQUIRE(p.maskType == p.MASK_TYPE_UNDEFINED, ERROR_INVALID_PARAM, "maskType is {}; use MASK_TYPE_UNDEFINED",
                p.maskType);
}

void InferRelay(const Param &p, In in, Out /*out*/)
{
    const Desc &query = in["query"];
    query.RequireRank({2}, RANK);
    for (const char *name : {"key", "value", "keyShare", "valueShare"}) {
        in[name].RequireRank({3, 4}, RANK);
    }
    for (const char *name : {"seqLen", "kvSeqLen", "kvShareMap", "kvShareLen"}) {
        in[name].RequireRank({1}, RANK);
    }
    ATB_REQUIRE(query[0] <= 60, DIM, "query has shape {}; use at most 60 sequences", query.shape);
    query.RequireMultiple(1, p.headNum, DIM);
    const int64_t kvHeads = KvHeadsOf(p), size = query[1] / p.headNum;
    for (const auto &[keys, values, count] :
         {std::tuple{"key", "value", query[0]}, {"keyShare", "valueShare", in["kvShareLen"][0]}}) {
        const Desc &key = in[keys];
        key.RequireShape(key.Rank() == 3 ? Shape{count, key[1], kvHeads * size} : Shape{count, key[1], kvHeads, size},
                         DIM);
        in[values].RequireShape(key.Extents(), DIM);
    }
    for (const char *name : {"seqLen", "kvSeqLen", "kvShareMap"}) {
        in[name].RequireDim(0, query[0], DIM, "the rows of query");
    }
}

void PlanRelay(const Param &p, In in, KernelPlan &plan)
{
    const std::vector<int64_t> queries = LengthsOf(in, "seqLen"), keys = LengthsOf(in, "kvSeqLen");
    const std::vector<int64_t> groups = in.Host("kvShareMap"), sharedKeys = LengthsOf(in, "kvShareLen");
    const int64_t batch = in["query"][0], kvHeads = KvHeadsOf(p), size = in["query"][1] / p.headNum;
    const int64_t groupCount = in["kvShareLen"][0];
    AttentionPlan attention(plan, p.headNum, kvHeads, p.qkScale);
    attention.SetTensors(Heads::ByToken(in["query"], p.headNum, size), Heads::ByToken(in["key"], kvHeads, size),
                         Heads::ByToken(in["value"], kvHeads, size), Heads::ByToken(in.Output(0), p.headNum, size));
    attention.ExpectLists();
    for (int64_t b = 0; b < batch; ++b) {
        ATB_REQUIRE(queries[b] == 1, ERROR_INVALID_PARAM, "seqLen[{}] is {}; each sequence has 1 query", b, queries[b]);
        ATB_REQUIRE(groups[b] >= -1 && groups[b] < groupCount, ERROR_INVALID_PARAM,
                    "kvShareMap[{}] is {}; use a group from 0 to {}, or -1 for none", b, groups[b], groupCount - 1);
        const int64_t shared = groups[b] < 0 ? 0 : sharedKeys[groups[b]], own = keys[b] - shared;
        ATB_REQUIRE(own >= 0, ERROR_INVALID_PARAM, "kvSeqLen[{}] is {}, but it includes the {} keys of kvShareLen[{}]",
                    b, keys[b], shared, groups[b]);
        attention.AddSequence({0, b, 1});
        if (shared > 0) {
            attention.AddKeys({0, 0, 0, shared, attention.AddListed(in, "keyShare", "valueShare", groups[b], shared)});
        }
        if (own > 0) {
            attention.AddKeys({0, 0, shared, own, attention.AddListed(in, "key", "value", b, own)});
        }
    }
    attention.Launch();
}

} // namespace

ATB_DEFINE_OP(RelayAttentionOperation, infer::RelayAttentionParam)
    .CheckParam(CheckRelayParam)
    .InferShape(InferRelay)
    .Plan(PlanRelay);

} // namespace atb
