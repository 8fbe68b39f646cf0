// Keys on their way into a paged cache: Rope turns them by their positions, and ReshapeAndCache stores them.
#include "../demo_util.h"

static atb::Status RotateAndStore(atb::Context *context, aclrtStream stream, bool &correct)
{
    const int64_t size = 64, half = size / 2, blocks = 3, blockSize = 16;
    const std::vector<int32_t> slotValues = {46, 47, 0, -1}; // Over the end of block 2 into block 0, then padding.
    const int64_t tokens = slotValues.size();

    std::vector<float> xValues, cosValues, sinValues, rotated, cached(blocks * blockSize * size);
    for (int64_t i = 0; i < tokens * size; ++i) {
        const double angle = i / size * std::pow(10000.0, -1.0 * (i % half) / half);
        xValues.push_back((i * 37 % 17 - 8) / 8.0f);
        cosValues.push_back(std::cos(angle));
        sinValues.push_back(std::sin(angle));
    }
    for (int64_t i = 0; i < tokens * size; ++i) {
        const float partner = i % size < half ? -xValues[i + half] : xValues[i - half];
        rotated.push_back(xValues[i] * cosValues[i] + partner * sinValues[i]);
        if (const int32_t slot = slotValues[i / size]; slot >= 0) {
            cached[slot * size + i % size] = rotated.back();
        }
    }

    const auto upload = [&](const auto &values, aclDataType dtype, std::vector<int64_t> shape, atb::Tensor &tensor) {
        return CreateTensorFromVector(context, stream, values, dtype, ACL_FORMAT_ND, shape, tensor);
    };
    atb::Tensor x, cos, sin, lengths, query, key, slots, cache;
    CHECK_STATUS(upload(xValues, ACL_FLOAT16, {tokens, size}, x));
    CHECK_STATUS(upload(cosValues, ACL_FLOAT, {tokens, size}, cos));
    CHECK_STATUS(upload(sinValues, ACL_FLOAT, {tokens, size}, sin));
    CHECK_STATUS(upload(std::vector<int32_t>(1, tokens), ACL_INT32, {1}, lengths));
    CHECK_STATUS(upload(slotValues, ACL_INT32, {tokens}, slots));
    CHECK_STATUS(upload(std::vector<float>(cached.size()), ACL_FLOAT16, {blocks, blockSize, 1, size}, cache));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {tokens, size}, query));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {tokens, size}, key));

    atb::infer::RopeParam rope;
    rope.rotaryCoeff = 2; // Pairs the halves of a head, as Llama does. The default is 4.
    CHECK_STATUS(demo::RunOnce(rope, {{x, x, cos, sin, lengths}, {query, key}}, context, stream));

    // The cache is written in place, so it is both an input and the output.
    key.desc.shape = {{tokens, 1, size}, 3};
    atb::infer::ReshapeAndCacheParam store;
    store.kvCacheCfg = atb::infer::ReshapeAndCacheParam::K_CACHE_V_BYPASS;
    CHECK_STATUS(demo::RunOnce(store, {{key, cache, slots}, {cache}}, context, stream));

    correct = demo::HoldsNearly(context, stream, query, rotated, 0x1p-8f) &&
              demo::HoldsNearly(context, stream, cache, cached, 0x1p-8f);
    return demo::Free({x.deviceData, cos.deviceData, sin.deviceData, lengths.deviceData, query.deviceData,
                       key.deviceData, slots.deviceData, cache.deviceData});
}

int main() { return demo::Main("Rope and cache", RotateAndStore); }
