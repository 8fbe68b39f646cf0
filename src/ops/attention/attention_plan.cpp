#include "ops/attention/attention_plan.h"

#include <numeric>

#include "host/element_types.h"

namespace atb {
namespace {

atb_py::simd::HeadLayout LayoutOf(const Heads &heads)
{
    return {kernels::ElementTypeOf(heads.dtype), static_cast<size_t>(heads.width),
            static_cast<size_t>(heads.strides.token * ElementBytes(heads.dtype)),
            static_cast<size_t>(heads.blockBytes)};
}

} // namespace

Heads Heads::ByToken(const Desc &tensor, int64_t heads, int64_t width, int64_t tokens)
{
    return {tensor.name, tensor.dtype, width, {tokens * heads * width, heads * width, width}};
}

Heads Heads::ByHead(const Desc &tensor)
{
    const int64_t width = tensor[-1], head = tensor[-2] * width;
    return {tensor.name, tensor.dtype, width, {tensor[-3] * head, width, head}};
}

Heads Heads::Nz(const Desc &tensor)
{
    return {tensor.name, tensor.dtype, tensor[1] * tensor[3], {tensor.Product(1, 4), tensor[3], 0}, tensor[2] * 32};
}

AttentionPlan::AttentionPlan(KernelPlan &plan, int64_t heads, int64_t kvHeads, float scale)
    : plan_(plan), tiling_(std::make_shared<kernels::AttentionProblem>()), inputs_(kernels::VALUE + 1),
      outputs_(kernels::PARTIALS + 1), problem(*tiling_)
{
    problem.heads = heads;
    problem.kvHeads = kvHeads;
    problem.scale = scale;
}

void AttentionPlan::SetTensors(const Heads &query, const Heads &key, const Heads &value, const Heads &output)
{
    constexpr auto LARGEST = static_cast<int64_t>(atb_py::simd::kMaxHeadSize);
    ATB_REQUIRE(key.width >= 1 && value.width >= 1 && std::max(key.width, value.width) <= LARGEST,
                ERROR_INVALID_TENSOR_DIM, "the head sizes of {} and {} are {} and {}; use 1 to {}", key.name,
                value.name, key.width, value.width, LARGEST);
    problem.rule.queryType = kernels::ElementTypeOf(query.dtype);
    problem.rule.floatType = kernels::ElementTypeOf(output.dtype);
    problem.rule.key = LayoutOf(key);
    problem.rule.value = LayoutOf(value);
    problem.query = query.strides;
    problem.key = key.strides;
    problem.value = value.strides;
    problem.output = output.strides;
    Bind(kernels::QUERY, query.name);
    Bind(kernels::KEY, key.name);
    Bind(kernels::VALUE, value.name);
    Bind(kernels::OUTPUT, output.name);
}

void AttentionPlan::SetRope(const Heads &query, const Heads &key)
{
    problem.rule.rope = LayoutOf(key);
    problem.queryRope = query.strides;
    problem.keyRope = key.strides;
    Bind(kernels::QUERY_ROPE, query.name);
    Bind(kernels::KEY_ROPE, key.name);
}

void AttentionPlan::SetPages(const Desc &tables, int64_t blocks, int64_t blockSize)
{
    problem.blocks = blocks;
    problem.blockSize = blockSize;
    problem.tableWidth = tables[1];
    Bind(kernels::BLOCK_TABLES, tables.name);
}

void AttentionPlan::SetMask(const Desc &mask, float factor, bool byHead, int64_t batch, int64_t rows, int64_t columns)
{
    const int64_t rank = mask.Rank();
    const bool hasHeads = rank == 4 || (rank == 3 && byHead), hasBatch = rank == 4 || (rank == 3 && !byHead);
    ATB_REQUIRE(rank >= 2 && rank <= 4 && mask[-2] >= rows && mask[-1] >= columns &&
                    (!hasHeads || mask[-3] == problem.heads) && (!hasBatch || mask[0] == batch),
                ERROR_RT_FAIL,
                "{} has shape {}; for these lengths its last two dimensions must be at least [{}, {}], after "
                "nothing, [{}] or [{}, {}]",
                mask.name, mask.shape, rows, columns, byHead ? problem.heads : batch, batch, problem.heads);
    problem.mask = {hasBatch ? mask.Product(1, rank) : 0, mask[-1], hasHeads ? mask[-2] * mask[-1] : 0};
    problem.rule.maskFactor = factor;
    Bind(kernels::MASK, mask.name);
}

size_t AttentionPlan::AddListed(In in, const char *keys, const char *values, int64_t index, int64_t tokens)
{
    for (const auto &[name, strides] : {std::pair{keys, problem.key}, {values, problem.value}}) {
        in.RequireHostData(name);
        const auto &list = *static_cast<const std::vector<Tensor> *>(in.Raw(name).hostData);
        ATB_REQUIRE(index < static_cast<int64_t>(list.size()), ERROR_INVALID_PARAM,
                    "{} is a list of {} tensors; it needs at least {}", name, list.size(), index + 1);
        const Desc entry(list[index].desc, name);
        ATB_REQUIRE(entry.Rank() <= MAX_DIM && entry.dtype == in[name].dtype &&
                        entry.Numel() / strides.token >= tokens &&
                        list[index].dataSize >= static_cast<uint64_t>(entry.Bytes()),
                    ERROR_INVALID_PARAM, "{}[{}] is {} in {} bytes; it must hold {} tokens of {} {} values", name,
                    index, entry, list[index].dataSize, tokens, strides.token, in[name].dtype);
        inputs_.push_back(plan_.External(name, list[index]));
    }
    return (inputs_.size() - kernels::KEY) / 2 - 1;
}

void AttentionPlan::AddSequence(AttentionSequence sequence)
{
    sequence.firstSegment = sequence.endSegment = problem.segments.size();
    problem.sequences.push_back(sequence);
}

void AttentionPlan::RepeatSequence(int64_t token)
{
    problem.sequences.push_back(problem.sequences.back());
    problem.sequences.back().token = token;
}

void AttentionPlan::AddKeys(const KeySegment &segment)
{
    if (segment.count > 0) {
        problem.segments.push_back(segment);
        ++problem.sequences.back().endSegment;
    }
}

void AttentionPlan::AddPagedKeys(int64_t row, int64_t count, const char *lengths)
{
    ATB_REQUIRE(CeilDiv(count, problem.blockSize) <= problem.tableWidth, ERROR_INVALID_PARAM,
                "{}[{}] is {}, but a row of {} names {} blocks of {} tokens; use at most {}", lengths, row, count,
                inputs_[kernels::BLOCK_TABLES].name, problem.tableWidth, problem.blockSize,
                problem.tableWidth * problem.blockSize);
    AddKeys({row, 0, 0, count});
}

void AttentionPlan::LaunchCheck()
{
    plan_.Add("AttentionCheckKernel", kernels::AttentionTiling(tiling_), 1, inputs_, {});
}

void AttentionPlan::Launch()
{
    if (problem.blockSize > 0) {
        LaunchCheck();
    }
    if (const int64_t partialRows = kernels::DivideAttention(problem); partialRows > 0) {
        outputs_[kernels::PARTIALS] = plan_.Temp(MakeDesc(ACL_FLOAT, {partialRows, problem.PartialWidth()}));
    }
    const kernels::AttentionTiling tiling = tiling_;
    plan_.Add("AttentionKernel", tiling, static_cast<int64_t>(problem.tasks.size()), inputs_, outputs_);
    plan_.Add("AttentionMergeKernel", tiling, problem.mergeBlocks, inputs_, outputs_);
}

void RequireHeadCounts(int32_t headNum, int32_t kvHeadNum)
{
    ATB_REQUIRE(headNum > 0, ERROR_INVALID_PARAM, "headNum is {}; use at least 1", headNum);
    ATB_REQUIRE(kvHeadNum == 0 || (kvHeadNum > 0 && headNum % kvHeadNum == 0), ERROR_INVALID_PARAM,
                "kvHeadNum is {}; use a divisor of headNum, {}, or 0 for as many", kvHeadNum, headNum);
}

void RequireEnumUpTo(const char *field, int value, int last)
{
    ATB_REQUIRE(value >= 0 && value <= last, ERROR_INVALID_PARAM, "{} is {}; use 0 to {}", field, value, last);
}

void RefuseTogether(bool condition, const char *feature, const char *other)
{
    ATB_REQUIRE(!condition, ERROR_INVALID_PARAM, "{} does not go with {}", feature, other);
}

void RequireFloatOutput(aclDataType outDataType)
{
    ATB_REQUIRE(outDataType == ACL_FLOAT16 || outDataType == ACL_BF16, ERROR_INVALID_PARAM,
                "outDataType is {}; QKV quantisation needs ACL_FLOAT16 or ACL_BF16", outDataType);
}

void RequireOutputTypedMask(In in, aclDataType outDataType)
{
    ATB_REQUIRE(!in.Has("mask") || in["mask"].dtype == outDataType, ERROR_INVALID_TENSOR_INI_MATCH,
                "mask is {}; it must be {}, as outDataType is", in["mask"].dtype, outDataType);
}

std::vector<int64_t> LengthsOf(In in, const char *name, Status status)
{
    std::vector<int64_t> lengths = in.Host(name);
    for (size_t i = 0; i < lengths.size(); ++i) {
        ATB_REQUIRE(lengths[i] >= 0 && lengths[i] <= MAX_SEQUENCE_LENGTH, lengths[i] < 0 ? status : ERROR_INVALID_PARAM,
                    "{}[{}] is {}; a length is from 0 to {}", name, i, lengths[i], MAX_SEQUENCE_LENGTH);
    }
    return lengths;
}

int64_t Longest(const std::vector<int64_t> &lengths) { return *std::max_element(lengths.begin(), lengths.end()); }

void RequireTokens(const std::vector<int64_t> &lengths, const char *name, const Desc &tensor, int64_t tokens)
{
    const int64_t sum = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
    ATB_REQUIRE(sum <= tokens, ERROR_INVALID_PARAM,
                "{} asks for {} tokens in all, but {} has shape {}, which holds {}; give lengths, not running sums",
                name, sum, tensor.name, tensor.shape, tokens);
}

void RequireEachWithin(const std::vector<int64_t> &lengths, const char *name, const Desc &tensor, int64_t tokens)
{
    for (size_t i = 0; i < lengths.size(); ++i) {
        ATB_REQUIRE(lengths[i] <= tokens, ERROR_INVALID_PARAM,
                    "{}[{}] is {}, but {} has shape {}, which holds {} tokens of a sequence", name, i, lengths[i],
                    tensor.name, tensor.shape, tokens);
    }
}

void RequireTokensUsed(In in, const std::vector<int64_t> &lengths, const char *name, const Desc &tensor, int64_t tokens)
{
    const int64_t sum = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
    ATB_REQUIRE(!in.refusesUnused || sum == tokens, ERROR_INVALID_PARAM,
                "{} asks for {} tokens in all, but {} has shape {}, which holds {}; the rest would be left unused, so "
                "cut it off or correct the lengths",
                name, sum, tensor.name, tensor.shape, tokens);
}

void RequireDecodedRowsUsed(In in, const std::vector<int64_t> &contextLens)
{
    if (!in.refusesUnused) {
        return;
    }
    for (const char *name : {"query", "blockTables"}) {
        ATB_REQUIRE(in[name][0] == in["contextLens"][0], ERROR_INVALID_TENSOR_DIM,
                    "{} has {} rows, but contextLens has {} entries; give each sequence one of each", name, in[name][0],
                    contextLens.size());
    }
    for (size_t b = 0; b < contextLens.size(); ++b) {
        ATB_REQUIRE(contextLens[b] > 0, ERROR_INVALID_PARAM,
                    "contextLens[{}] is 0, so that sequence's query would be left unused; take the sequence out of the "
                    "batch, or count its new token",
                    b);
    }
}

PairedLengths::PairedLengths(In in, const char *name, Status negativeStatus)
{
    const std::vector<int64_t> lengths = LengthsOf(in, name, negativeStatus);
    queries.assign(lengths.begin(), lengths.begin() + in[name][-1]);
    keys.assign(lengths.end() - in[name][-1], lengths.end());
}

void DropIdleSequences(In in, int64_t tokens, std::vector<int64_t> &queries, std::vector<int64_t> &keys)
{
    const std::vector<int64_t> runs = in.Host("batchRunStatus");
    ATB_REQUIRE(runs.size() >= queries.size(), ERROR_INVALID_TENSOR_DIM,
                "batchRunStatus has {} entries; it needs one for each of the {} sequences", runs.size(),
                queries.size());
    int64_t end = 0, runningEnd = 0;
    for (size_t i = 0; i < queries.size(); ++i) {
        end += queries[i];
        runningEnd = runs[i] != 0 ? end : runningEnd;
    }
    const size_t keysPerSequence = keys.size() / queries.size();
    end = 0;
    for (size_t i = 0; i < queries.size(); ++i) {
        if (runs[i] == 0) {
            queries[i] = runningEnd > tokens ? 0 : std::min(queries[i], tokens - end);
            std::fill_n(keys.begin() + i * keysPerSequence, keysPerSequence, 0);
        }
        end += queries[i];
    }
}

} // namespace atb
