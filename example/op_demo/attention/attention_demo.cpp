// Both steps of generating text: causal SelfAttention over two prompts, then PagedAttention for their last tokens.
#include "../demo_util.h"

namespace {

constexpr int64_t HEADS = 4, KV_HEADS = 2, SIZE = 32, BLOCK_SIZE = 16, MOST_BLOCKS = 3, MASK_SIDE = 128;
constexpr float SCALE = 0.125f, TOLERANCE = 1.0f / 256;

/// [tokens, heads, SIZE], in sixteenths, which float16 holds exactly.
std::vector<float> MakeTokens(int64_t tokens, int64_t heads, int64_t seed)
{
    std::vector<float> values;
    for (int64_t i = 0; i < tokens * heads * SIZE; ++i) {
        values.push_back(static_cast<float>((i * i + i * seed) % 61 - 30) / 16);
    }
    return values;
}

struct Prompts {
    /// Appends, for each head, the attention of `token` to the tokens from `first` up to itself.
    void Attend(int64_t first, int64_t token, std::vector<float> &results) const
    {
        for (int64_t head = 0; head < HEADS; ++head) {
            const float *query = &queries[(token * HEADS + head) * SIZE];
            std::vector<double> sums(SIZE);
            double total = 0;
            for (int64_t seen = first; seen <= token; ++seen) {
                const int64_t at = (seen * KV_HEADS + head / (HEADS / KV_HEADS)) * SIZE;
                const double weight = std::exp(SCALE * std::inner_product(query, query + SIZE, &keys[at], 0.0));
                total += weight;
                for (int64_t i = 0; i < SIZE; ++i) {
                    sums[i] += weight * values[at + i];
                }
            }
            for (const double sum : sums) {
                results.push_back(static_cast<float>(sum / total));
            }
        }
    }

    /// Setup reads lengths on the host.
    atb::Tensor LengthsTensor()
    {
        return {{ACL_INT32, ACL_FORMAT_ND, {{batch}, 1}}, nullptr, lengths.data(), lengths.size() * sizeof(int32_t)};
    }

    std::vector<int32_t> lengths = {37, 5};
    const int64_t batch = 2, tokens = 42;
    const std::vector<float> queries = MakeTokens(tokens, HEADS, 1), keys = MakeTokens(tokens, KV_HEADS, 7),
                             values = MakeTokens(tokens, KV_HEADS, 12);
};

atb::Status Prefill(atb::Context *context, aclrtStream stream, Prompts &prompts, bool &correct)
{
    // This small triangle stands for a causal mask of any length.
    std::vector<float> triangle, expected;
    for (int64_t i = 0; i < MASK_SIDE * MASK_SIDE; ++i) {
        triangle.push_back(i % MASK_SIDE > i / MASK_SIDE ? -10000 : 0);
    }
    int64_t first = 0;
    for (const int32_t length : prompts.lengths) {
        for (int64_t token = first; token < first + length; ++token) {
            prompts.Attend(first, token, expected);
        }
        first += length;
    }
    const auto upload = [&](const std::vector<float> &values, std::vector<int64_t> shape, atb::Tensor &tensor) {
        return CreateTensorFromVector(context, stream, values, ACL_FLOAT16, ACL_FORMAT_ND, shape, tensor);
    };
    atb::Tensor query, key, value, mask, output;
    CHECK_STATUS(upload(prompts.queries, {prompts.tokens, HEADS, SIZE}, query));
    CHECK_STATUS(upload(prompts.keys, {prompts.tokens, KV_HEADS, SIZE}, key));
    CHECK_STATUS(upload(prompts.values, {prompts.tokens, KV_HEADS, SIZE}, value));
    CHECK_STATUS(upload(triangle, {MASK_SIDE, MASK_SIDE}, mask));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {prompts.tokens, HEADS, SIZE}, output));

    atb::infer::SelfAttentionParam param;
    param.headNum = HEADS;
    param.kvHeadNum = KV_HEADS;
    param.qkScale = SCALE;
    param.calcType = atb::infer::SelfAttentionParam::PA_ENCODER;
    param.maskType = atb::infer::SelfAttentionParam::MASK_TYPE_NORM_COMPRESS;
    param.isTriuMask = 1;
    CHECK_STATUS(demo::RunOnce(param, {{query, key, value, mask, prompts.LengthsTensor()}, {output}}, context, stream));
    correct = demo::HoldsNearly(context, stream, output, expected, TOLERANCE);
    return demo::Free({query.deviceData, key.deviceData, value.deviceData, mask.deviceData, output.deviceData});
}

atb::Status Decode(atb::Context *context, aclrtStream stream, Prompts &prompts, bool &correct)
{
    // A sequence's blocks may lie anywhere in the caches. Entries beyond its length are not read.
    const std::vector<int32_t> tables = {3, 0, 2, 1, -1, -1};
    const std::vector<int64_t> cacheShape = {4, BLOCK_SIZE, KV_HEADS, SIZE}, queryShape = {prompts.batch, HEADS, SIZE};
    constexpr int64_t WIDTH = KV_HEADS * SIZE;
    std::vector<float> keys(cacheShape[0] * BLOCK_SIZE * WIDTH), values(keys.size()), lastQueries, expected;
    for (int64_t b = 0, first = 0; b < prompts.batch; first += prompts.lengths[b++]) {
        for (int64_t i = 0; i < prompts.lengths[b]; ++i) {
            const int64_t slot = tables[b * MOST_BLOCKS + i / BLOCK_SIZE] * BLOCK_SIZE + i % BLOCK_SIZE;
            std::copy_n(&prompts.keys[(first + i) * WIDTH], WIDTH, &keys[slot * WIDTH]);
            std::copy_n(&prompts.values[(first + i) * WIDTH], WIDTH, &values[slot * WIDTH]);
        }
        const int64_t last = first + prompts.lengths[b] - 1;
        std::copy_n(&prompts.queries[last * HEADS * SIZE], HEADS * SIZE, std::back_inserter(lastQueries));
        prompts.Attend(first, last, expected);
    }
    atb::Tensor query, keyCache, valueCache, blockTables, output;
    CHECK_STATUS(CreateTensorFromVector(context, stream, lastQueries, ACL_FLOAT16, ACL_FORMAT_ND, queryShape, query));
    CHECK_STATUS(CreateTensorFromVector(context, stream, keys, ACL_FLOAT16, ACL_FORMAT_ND, cacheShape, keyCache));
    CHECK_STATUS(CreateTensorFromVector(context, stream, values, ACL_FLOAT16, ACL_FORMAT_ND, cacheShape, valueCache));
    CHECK_STATUS(CreateTensorFromVector(context, stream, tables, ACL_INT32, ACL_FORMAT_ND, {prompts.batch, MOST_BLOCKS},
                                        blockTables));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, queryShape, output));

    atb::infer::PagedAttentionParam param;
    param.headNum = HEADS;
    param.kvHeadNum = KV_HEADS;
    param.qkScale = SCALE;
    const atb::VariantPack pack{{query, keyCache, valueCache, blockTables, prompts.LengthsTensor()}, {output}};
    CHECK_STATUS(demo::RunOnce(param, pack, context, stream));
    correct = demo::HoldsNearly(context, stream, output, expected, TOLERANCE);
    return demo::Free(
        {query.deviceData, keyCache.deviceData, valueCache.deviceData, blockTables.deviceData, output.deviceData});
}

} // namespace

int main()
{
    return demo::Main("Attention", [](atb::Context *context, aclrtStream stream, bool &correct) -> atb::Status {
        Prompts prompts;
        CHECK_STATUS(Prefill(context, stream, prompts, correct));
        return correct ? Decode(context, stream, prompts, correct) : atb::NO_ERROR;
    });
}
