// LaserAttention and its gradient.
#include "host/attention/gradient.h"
#include "host/layout/strided_copy.h"
#include "ops/attention/attention_plan.h"

namespace atb {
namespace {

constexpr Status DIM = ERROR_INVALID_TENSOR_DIM, RANK = ERROR_INVALID_TENSOR_DIM_NUM;
constexpr int64_t TOKEN_UNIT = kernels::AttentionGradientTiling::SIDE;
constexpr int64_t VALUE_SIZE = 128, LONG_QUERY_SIZE = 192, LONG_KEY_SIZE = 256;

template <class Param> void CheckLaserParam(const Param &p)
{
    RequireHeadCounts(p.headNum, 0);
    ATB_REQUIRE(p.inputLayout == "BNSD" || p.inputLayout == "SBH", ERROR_INVALID_PARAM,
                "inputLayout is '{}'; use 'BNSD' or 'SBH'", p.inputLayout);
    ATB_REQUIRE(p.scaleValue > 0 && p.scaleValue <= 1, ERROR_INVALID_PARAM,
                "scaleValue is {}; use more than 0 and at most 1", p.scaleValue);
    ATB_REQUIRE(p.innerPrecise == 1, ERROR_INVALID_PARAM, "innerPrecise is {}; use 1", p.innerPrecise);
    ATB_REQUIRE(p.preTokens > 0 && p.preTokens % TOKEN_UNIT == 0, ERROR_INVALID_PARAM,
                "preTokens is {}; use a positive multiple of {}, such as the number of queries", p.preTokens,
                TOKEN_UNIT);
}

/// The sizes that the inputs agree on. Making one checks them all, each in turn.
struct LaserSizes {
    LaserSizes(const std::string &layout, int64_t headNum, int64_t preTokens, In in)
        : isBnsd(layout == "BNSD"), heads(headNum)
    {
        ReadQuery(in["query"], preTokens);
        ReadKey(in["key"]);
        for (size_t i = 2; i < in.size(); ++i) {
            CheckOther(in[i]);
        }
        window = in.Has("attenMask") ? preTokens + 1 : 0;
    }

    Shape ShapeOf(int64_t tokens, int64_t headCount, int64_t size) const
    {
        return isBnsd ? Shape{batch, headCount, tokens, size} : Shape{tokens, batch, headCount * size};
    }

    Heads HeadsOf(const Desc &tensor, int64_t size) const
    {
        return isBnsd ? Heads::ByHead(tensor)
                      : Heads{tensor.name, tensor.dtype, size, {tensor[2], batch * tensor[2], size}};
    }

    kernels::RowStrides StatisticStrides() const { return {heads * queries, 1, queries}; }

    bool isBnsd;
    int64_t heads, kvHeads = 0, batch = 0, queries = 0, keys = 0, querySize = 0, keySize = 0, window = 0;

private:
    void ReadQuery(const Desc &query, int64_t preTokens)
    {
        query.RequireRank({isBnsd ? 4 : 3}, RANK);
        batch = query[isBnsd ? 0 : 1];
        queries = query[isBnsd ? 2 : 0];
        querySize = isBnsd && query[3] == VALUE_SIZE ? VALUE_SIZE : LONG_QUERY_SIZE;
        keySize = querySize == VALUE_SIZE ? VALUE_SIZE : LONG_KEY_SIZE;
        ATB_REQUIRE(heads <= 512, DIM, "headNum is {}; use at most 512", heads);
        ATB_REQUIRE(query.Extents() == ShapeOf(queries, heads, querySize), DIM,
                    "query has shape {}; it needs {} heads of size {}", query.shape, heads,
                    isBnsd ? "128 or 192" : "192");
        query.RequireMultiple(isBnsd ? 2 : 0, TOKEN_UNIT, DIM);
        ATB_REQUIRE(preTokens == queries || (preTokens < queries && querySize == VALUE_SIZE), DIM,
                    "preTokens is {}; use the number of queries, {}, or with head size 128 less", preTokens, queries);
    }

    void ReadKey(const Desc &key)
    {
        key.RequireRank({isBnsd ? 4 : 3}, RANK);
        keys = key[isBnsd ? 2 : 0];
        kvHeads = isBnsd ? key[1] : CeilDiv(key[2], keySize);
        key.RequireShape(ShapeOf(keys, kvHeads, keySize), DIM);
        key.RequireMultiple(isBnsd ? 2 : 0, TOKEN_UNIT, DIM);
        ATB_REQUIRE(heads % kvHeads == 0, DIM, "key has {} heads; use a divisor of headNum, {}", kvHeads, heads);
    }

    void CheckOther(const Desc &tensor) const
    {
        const std::string_view name = tensor.name;
        if (tensor.IsEmpty() || name == "softmaxIn") {
            return;
        }
        if (name == "value") {
            tensor.RequireShape(ShapeOf(keys, kvHeads, VALUE_SIZE), RANK, DIM);
        } else if (name == "attentionOutGrad" || name == "attentionIn") {
            tensor.RequireShape(ShapeOf(queries, heads, VALUE_SIZE), RANK, DIM);
        } else if (name == "softmaxMax" || name == "softmaxSum") {
            tensor.RequireShape({batch, heads, queries}, RANK, DIM);
        } else {
            ATB_REQUIRE(name == "attenMask", RANK, "{} has shape {}; it must be empty", name, tensor.shape);
            tensor.RequireShape({queries, queries}, RANK, DIM);
            ATB_REQUIRE(queries == keys, DIM, "there are {} queries and {} keys; attenMask needs as many of each",
                        queries, keys);
        }
    }
};

template <class Param> LaserSizes SizesOf(const Param &p, In in) { return {p.inputLayout, p.headNum, p.preTokens, in}; }

/// An output that ATB never writes may have any shape. Here it becomes zero.
TensorDesc Placeholder(In in, const char *name) { return in.IsSetup() ? in.Output(name) : in["query"]; }

void ZeroPlaceholder(In in, const char *name, KernelPlan &plan)
{
    const kernels::ZeroTiling tiling{0, kernels::SplitByBytes(in.Output(name).Bytes(), 1)};
    plan.Add("ZeroKernel", tiling, tiling.bytes.Blocks(), {}, {name});
}

void AddMaskCheck(In in, const LaserSizes &sizes, KernelPlan &plan)
{
    if (in.Has("attenMask")) {
        Band band{Hiding::Flagged, sizes.window};
        band.allowsAnyBefore = true;
        AddBandCheck(plan, in["attenMask"], band, sizes.queries, sizes.keys, "this operator's causal mask");
    }
}

void PlanForward(const train::LaserAttentionParam &p, In in, KernelPlan &plan)
{
    const LaserSizes sizes = SizesOf(p, in);
    AttentionPlan attention(plan, sizes.heads, sizes.kvHeads, p.scaleValue);
    attention.SetTensors(sizes.HeadsOf(in["query"], sizes.querySize),
                         sizes.HeadsOf(in["key"], sizes.keySize).Leading(sizes.querySize),
                         sizes.HeadsOf(in["value"], VALUE_SIZE), sizes.HeadsOf(in.Output("attentionOut"), VALUE_SIZE));
    attention.problem.statistics = sizes.StatisticStrides();
    attention.Bind(kernels::SCORE_MAX, "softmaxMax");
    attention.Bind(kernels::WEIGHT_SUM, "softmaxSum");
    for (int64_t b = 0; b < sizes.batch; ++b) {
        attention.AddSequence({b, 0, sizes.queries, 0, 0, 0, sizes.window > 0, sizes.window});
        attention.AddKeys({b, 0, 0, sizes.keys});
    }
    AddMaskCheck(in, sizes, plan);
    ZeroPlaceholder(in, "softmaxOut", plan);
    attention.Launch();
}

void PlanBackward(const train::LaserAttentionGradParam &p, In in, KernelPlan &plan)
{
    const LaserSizes sizes = SizesOf(p, in);
    kernels::AttentionGradientTiling tiling{sizes.heads / sizes.kvHeads,
                                            sizes.querySize,
                                            sizes.keySize,
                                            VALUE_SIZE,
                                            p.scaleValue,
                                            sizes.window,
                                            sizes.HeadsOf(in["query"], sizes.querySize).strides,
                                            sizes.HeadsOf(in["key"], sizes.keySize).strides,
                                            sizes.HeadsOf(in["value"], VALUE_SIZE).strides,
                                            sizes.HeadsOf(in["attentionIn"], VALUE_SIZE).strides,
                                            sizes.StatisticStrides(),
                                            {}};
    kernels::DivideGradient(tiling, sizes.batch, sizes.kvHeads, sizes.queries, sizes.keys);
    AddMaskCheck(in, sizes, plan);
    ZeroPlaceholder(in, "dpse", plan);
    plan.Add("AttentionGradientKernel", tiling, static_cast<int64_t>(tiling.tasks.size()),
             {"query", "key", "value", "attentionOutGrad", "attentionIn", "softmaxMax", "softmaxSum"},
             {"queryGrad", "keyGrad", "valueGrad", plan.Temp(in["query"].As(ACL_FLOAT))});
}

} // namespace

ATB_DEFINE_OP(LaserAttentionOperation, train::LaserAttentionParam)
    .CheckParam(CheckLaserParam)
    .InferShape([](const auto &p, In in, Out out) {
        const LaserSizes sizes = SizesOf(p, in);
        out[0] = out[1] = MakeDesc(ACL_FLOAT, {sizes.batch, sizes.heads, sizes.queries});
        out[2] = Placeholder(in, "softmaxOut");
        out[3] = MakeDesc(ACL_BF16, sizes.ShapeOf(sizes.queries, sizes.heads, VALUE_SIZE));
    })
    .Plan(PlanForward)
    .OutputErrors(RANK, DIM);
ATB_UPDATABLE_OP(LaserAttentionOperation, train::LaserAttentionParam);

ATB_DEFINE_OP(LaserAttentionGradOperation, train::LaserAttentionGradParam)
    .CheckParam(CheckLaserParam)
    .InferShape([](const auto &p, In in, Out out) {
        SizesOf(p, in);
        out[1] = in["key"];
        out[2] = in["value"];
        out[3] = Placeholder(in, "dpse");
    })
    .Plan(PlanBackward)
    .OutputErrors(RANK, DIM);
ATB_UPDATABLE_OP(LaserAttentionGradOperation, train::LaserAttentionGradParam);

} // namespace atb
