// The middle of a gated feed-forward block: Elewise adds a bias to each row, and Activation applies SwiGLU.
#include "../demo_util.h"

static atb::Status AddBiasAndGate(atb::Context *context, aclrtStream stream, bool &correct)
{
    // Each row holds `half` gates and then `half` values: multiples of 1/8, which bfloat16 holds exactly.
    const int64_t tokens = 7, half = 101, width = 2 * half;
    std::vector<float> xValues, biasValues, expected;
    for (int64_t i = 0; i < tokens * width; ++i) {
        xValues.push_back((i * 37 % 41 - 20) / 8.0f);
    }
    for (int64_t i = 0; i < width; ++i) {
        biasValues.push_back((i % 9 - 4) / 8.0f);
    }
    for (int64_t token = 0; token < tokens; ++token) {
        for (int64_t i = 0; i < half; ++i) {
            const float gate = xValues[token * width + i] + biasValues[i];
            const float value = xValues[token * width + half + i] + biasValues[half + i];
            expected.push_back(gate / (1 + std::exp(-gate)) * value);
        }
    }

    atb::Tensor x, bias, biased, y;
    CHECK_STATUS(CreateTensorFromVector(context, stream, xValues, ACL_BF16, ACL_FORMAT_ND, {tokens, width}, x));
    CHECK_STATUS(CreateTensorFromVector(context, stream, biasValues, ACL_BF16, ACL_FORMAT_ND, {width}, bias));
    CHECK_STATUS(CreateTensor(ACL_BF16, ACL_FORMAT_ND, {tokens, width}, biased));
    CHECK_STATUS(CreateTensor(ACL_BF16, ACL_FORMAT_ND, {tokens, half}, y));

    atb::infer::ElewiseParam add;
    add.elewiseType = atb::infer::ElewiseParam::ELEWISE_ADD;
    CHECK_STATUS(demo::RunOnce(add, {{x, bias}, {biased}}, context, stream));

    atb::infer::ActivationParam swiglu;
    swiglu.activationType = atb::infer::ACTIVATION_SWIGLU_FORWARD;
    CHECK_STATUS(demo::RunOnce(swiglu, {{biased}, {y}}, context, stream));

    correct = demo::HoldsNearly(context, stream, y, expected, 0x1p-7f);
    return demo::Free({x.deviceData, bias.deviceData, biased.deviceData, y.deviceData});
}

int main() { return demo::Main("Elementwise", AddBiasAndGate); }
