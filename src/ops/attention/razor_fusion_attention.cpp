#include "ops/attention/attention_plan.h"

namespace atb {
namespace {

using Param = infer::RazorFusionAttentionParam;

constexpr Status DIM = ERROR_INVALID_TENSOR_DIM;
constexpr int64_t HEAD_SIZE = 128, BLOCK_TOKENS = 128;

int64_t QueriesOf(const Param &p) { return int64_t{p.razorLen} * p.tileQ + p.textQLen; }
int64_t KeysOf(const Param &p) { return int64_t{p.razorLen} * p.tileKv + p.textKvLen; }

void CheckRazorParam(const Param &p)
{
    ATB_REQUIRE(p.headNum == 1 && p.kvHeadNum == 1, ERROR_INVALID_PARAM,
                "headNum is {} and kvHeadNum {}; both must be 1", p.headNum, p.kvHeadNum);
    for (const auto &[name, value] : {std::pair{"razorLen", p.razorLen},
                                      {"preTokens", p.preTokens},
                                      {"nextTokens", p.nextTokens},
                                      {"tileQ", p.tileQ},
                                      {"tileKv", p.tileKv},
                                      {"textQLen", p.textQLen},
                                      {"textKvLen", p.textKvLen}}) {
        ATB_REQUIRE(value >= 0, ERROR_INVALID_PARAM, "{} is {}; use at least 0", name, value);
    }
    ATB_REQUIRE(p.preTokens % BLOCK_TOKENS == 0 && p.nextTokens % BLOCK_TOKENS == 0, ERROR_INVALID_PARAM,
                "preTokens is {} and nextTokens {}; use multiples of {}", p.preTokens, p.nextTokens, BLOCK_TOKENS);
    ATB_REQUIRE(p.razorLen > 0 || ((p.tileQ > 0 || p.textQLen > 0) && (p.tileKv > 0 || p.textKvLen > 0)),
                ERROR_INVALID_PARAM, "queries and keys each need tokens; set razorLen and their tiles, or their text");
}

void InferRazor(const Param &p, In in, Out /*out*/)
{
    const Desc &query = in["query"];
    query.RequireRank({2, 3}, ERROR_INVALID_TENSOR_DIM_NUM);
    in["key"].RequireRank({query.Rank()}, ERROR_INVALID_TENSOR_DIM_NUM);
    in["value"].RequireRank({query.Rank()}, ERROR_INVALID_TENSOR_DIM_NUM);
    ATB_REQUIRE(QueriesOf(p) > 0 && query[0] % QueriesOf(p) == 0, DIM,
                "query has shape {}; its rows must be a multiple of razorLen * tileQ + textQLen, {}", query.shape,
                QueriesOf(p));
    ATB_REQUIRE(KeysOf(p) <= MAX_SEQUENCE_LENGTH, DIM, "razorLen * tileKv + textKvLen is {}; use at most {}", KeysOf(p),
                MAX_SEQUENCE_LENGTH);
    const int64_t keys = query[0] / QueriesOf(p) * KeysOf(p);
    for (const auto &[name, rows] : {std::pair{"query", query[0]}, {"key", keys}, {"value", keys}}) {
        in[name].RequireShape(query.Rank() == 2 ? Shape{rows, HEAD_SIZE} : Shape{rows, 1, HEAD_SIZE}, DIM);
    }
}

/// The queries of block `block` of every tile see the same keys.
void AddBlockOfEachTile(const Param &p, int64_t batch, int64_t block, AttentionPlan &attention)
{
    const int64_t length = p.razorLen, start = block * BLOCK_TOKENS;
    const int64_t first = std::max<int64_t>(0, start - p.preTokens + BLOCK_TOKENS);
    const int64_t seen = std::max<int64_t>(0, std::min(length, start + p.nextTokens) - first);
    attention.AddSequence({batch, start, std::min(BLOCK_TOKENS, length - start)});
    for (int64_t tile = 0; tile < p.tileKv; ++tile) {
        attention.AddKeys({batch, tile * length + first, tile * seen, seen});
    }
    attention.AddKeys({batch, p.tileKv * length, p.tileKv * seen, p.textKvLen});
    for (int64_t tile = 1; tile < p.tileQ; ++tile) {
        attention.RepeatSequence(tile * length + start);
    }
}

void PlanRazor(const Param &p, In in, KernelPlan &plan)
{
    AttentionPlan attention(plan, 1, 1, p.qkScale);
    attention.SetTensors(
        Heads::ByToken(in["query"], 1, HEAD_SIZE, QueriesOf(p)), Heads::ByToken(in["key"], 1, HEAD_SIZE, KeysOf(p)),
        Heads::ByToken(in["value"], 1, HEAD_SIZE, KeysOf(p)), Heads::ByToken(in.Output(0), 1, HEAD_SIZE, QueriesOf(p)));
    for (int64_t batch = 0; batch < in["query"][0] / QueriesOf(p); ++batch) {
        for (int64_t block = 0; p.tileQ > 0 && block * BLOCK_TOKENS < p.razorLen; ++block) {
            AddBlockOfEachTile(p, batch, block, attention);
        }
        attention.AddSequence({batch, QueriesOf(p) - p.textQLen, p.textQLen});
        attention.AddKeys({batch, 0, 0, KeysOf(p)});
    }
    attention.Launch();
}

} // namespace

ATB_DEFINE_OP(RazorFusionAttentionOperation, infer::RazorFusionAttentionParam)
    .CheckParam(CheckRazorParam)
    .InferShape(InferRazor)
    .Plan(PlanRazor);

} // namespace atb
