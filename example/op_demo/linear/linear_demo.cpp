// Linear with a bias, on a weight as it comes and in NZ order, and then with int8 factors.
#include <cstring>

#include "../demo_util.h"

namespace {

constexpr int64_t M = 5, N = 48, K = 96;
constexpr float TOLERANCE = 1.0f / 256;

/// Small whole numbers, which float16 and int8 both hold.
template <class T> std::vector<T> Pattern(int64_t count, int64_t step)
{
    std::vector<T> values;
    for (int64_t i = 0; i < count; ++i) {
        values.push_back(static_cast<T>(i * step % 11 - 5));
    }
    return values;
}

/// (x * weight^T + bias) * scale, for the patterns that both demos use.
std::vector<float> Expected(float scale)
{
    const auto x = Pattern<float>(M * K, 3), weight = Pattern<float>(N * K, 7), bias = Pattern<float>(N, 2);
    std::vector<float> result;
    for (int64_t i = 0; i < M; ++i) {
        for (int64_t j = 0; j < N; ++j) {
            result.push_back(std::inner_product(&x[i * K], &x[i * K] + K, &weight[j * K], bias[j]) * scale);
        }
    }
    return result;
}

atb::Status RunFloat16(atb::Context *context, aclrtStream stream, bool &correct)
{
    const auto upload = [&](int64_t count, int64_t step, std::vector<int64_t> shape, atb::Tensor &tensor) {
        return CreateTensorFromVector(context, stream, Pattern<float>(count, step), ACL_FLOAT16, ACL_FORMAT_ND, shape,
                                      tensor);
    };
    atb::Tensor x, weight, nzWeight, bias;
    CHECK_STATUS(upload(M * K, 3, {M, K}, x));
    CHECK_STATUS(upload(N * K, 7, {N, K}, weight));
    CHECK_STATUS(upload(N, 2, {N}, bias));
    CHECK_STATUS(TransdataOp(context, stream, weight, ACL_FLOAT16, nzWeight, {N, K}));

    correct = true;
    for (const atb::Tensor &form : {weight, nzWeight}) {
        atb::Tensor y;
        CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {M, N}, y));
        // By default the weight is [n, k] and there is a bias.
        CHECK_STATUS(demo::RunOnce(atb::infer::LinearParam(), {{x, form, bias}, {y}}, context, stream));
        correct = correct && demo::HoldsNearly(context, stream, y, Expected(1), TOLERANCE);
        CHECK_STATUS(aclrtFree(y.deviceData));
    }
    return demo::Free({x.deviceData, weight.deviceData, nzWeight.deviceData, bias.deviceData});
}

atb::Status RunInt8(atb::Context *context, aclrtStream stream, bool &correct)
{
    // For a float16 result, each scale is a float's bits in the low half of a 64-bit integer.
    constexpr float SCALE = 0.03f;
    uint32_t scaleBits = 0;
    std::memcpy(&scaleBits, &SCALE, sizeof(SCALE));

    atb::Tensor x, weight, bias, scales, y;
    const auto upload = [&](auto values, aclDataType dtype, std::vector<int64_t> shape, atb::Tensor &tensor) {
        return CreateTensorFromVector(context, stream, values, dtype, ACL_FORMAT_ND, shape, tensor);
    };
    CHECK_STATUS(upload(Pattern<int8_t>(M * K, 3), ACL_INT8, {M, K}, x));
    CHECK_STATUS(upload(Pattern<int8_t>(N * K, 7), ACL_INT8, {N, K}, weight));
    CHECK_STATUS(upload(Pattern<int32_t>(N, 2), ACL_INT32, {N}, bias));
    CHECK_STATUS(upload(std::vector<uint64_t>(N, scaleBits), ACL_UINT64, {N}, scales));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {M, N}, y));

    atb::infer::LinearParam param;
    param.outDataType = ACL_FLOAT16;
    CHECK_STATUS(demo::RunOnce(param, {{x, weight, bias, scales}, {y}}, context, stream));
    correct = demo::HoldsNearly(context, stream, y, Expected(SCALE), TOLERANCE);
    return demo::Free({x.deviceData, weight.deviceData, bias.deviceData, scales.deviceData, y.deviceData});
}

} // namespace

int main()
{
    return demo::Main("Linear", [](atb::Context *context, aclrtStream stream, bool &correct) {
        CHECK_STATUS(RunFloat16(context, stream, correct));
        return correct ? RunInt8(context, stream, correct) : atb::Status{atb::NO_ERROR};
    });
}
