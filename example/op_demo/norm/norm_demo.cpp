// A transformer's residual step: RmsNorm in PRENORM mode gives both sum = x + residual and its normalised form.
#include "../demo_util.h"

static atb::Status AddAndNormalize(atb::Context *context, aclrtStream stream, bool &correct)
{
    const int64_t tokens = 5, width = 576;
    const float epsilon = 1e-6f;

    // Small multiples of 1/8, which float16 holds exactly.
    std::vector<float> xValues, residualValues, gammaValues, sums, normalized;
    for (int64_t i = 0; i < tokens * width; ++i) {
        xValues.push_back((i * 37 % 41 - 20) / 8.0f);
        residualValues.push_back((i * 11 % 23 - 11) / 8.0f * (i / width));
        sums.push_back(xValues.back() + residualValues.back());
    }
    for (int64_t i = 0; i < width; ++i) {
        gammaValues.push_back((4 + i % 9) / 8.0f);
    }
    for (int64_t token = 0; token < tokens; ++token) {
        const float *row = &sums[token * width];
        const double rms = std::sqrt(std::inner_product(row, row + width, row, 0.0) / width + epsilon);
        for (int64_t i = 0; i < width; ++i) {
            normalized.push_back(row[i] / rms * gammaValues[i]);
        }
    }

    const std::vector<int64_t> shape = {tokens, width};
    atb::Tensor x, residual, gamma, y;
    CHECK_STATUS(CreateTensorFromVector(context, stream, xValues, ACL_FLOAT16, ACL_FORMAT_ND, shape, x));
    CHECK_STATUS(CreateTensorFromVector(context, stream, residualValues, ACL_FLOAT16, ACL_FORMAT_ND, shape, residual));
    CHECK_STATUS(CreateTensorFromVector(context, stream, gammaValues, ACL_FLOAT16, ACL_FORMAT_ND, {width}, gamma));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, shape, y));

    // The sum replaces the residual, ready for the next layer.
    atb::infer::RmsNormParam param;
    param.layerType = atb::infer::RmsNormParam::RMS_NORM_PRENORM;
    param.preNormParam.epsilon = epsilon;
    CHECK_STATUS(demo::RunOnce(param, {{x, residual, gamma}, {y, residual}}, context, stream));

    correct = demo::HoldsNearly(context, stream, y, normalized, 0x1p-9f) &&
              demo::HoldsNearly(context, stream, residual, sums, 0);
    return demo::Free({x.deviceData, residual.deviceData, gamma.deviceData, y.deviceData});
}

int main() { return demo::Main("Norm", AddAndNormalize); }
