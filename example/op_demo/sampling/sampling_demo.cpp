// Choosing the next token: Sort gives the greedy choice, and TopkToppSampling draws one, with a new seed at each step.
#include <cstdlib>

#include "../demo_util.h"

static atb::Status ChooseTokens(atb::Context *context, aclrtStream stream, bool &correct)
{
    const int64_t vocabulary = 1000;
    const int32_t likeliest = 123, second = 987;
    std::vector<float> probValues(vocabulary, 0.25f / vocabulary);
    probValues[likeliest] = 0.5f;
    probValues[second] = 0.25f;

    atb::Tensor probs, topp, token, prob;
    CHECK_STATUS(
        CreateTensorFromVector(context, stream, probValues, ACL_FLOAT16, ACL_FORMAT_ND, {1, vocabulary}, probs));
    CHECK_STATUS(
        CreateTensorFromVector(context, stream, std::vector<float>{0.9f}, ACL_FLOAT16, ACL_FORMAT_ND, {1, 1}, topp));
    CHECK_STATUS(CreateTensor(ACL_INT32, ACL_FORMAT_ND, {1, 1}, token));
    CHECK_STATUS(CreateTensor(ACL_FLOAT16, ACL_FORMAT_ND, {1, 1}, prob));

    atb::infer::SortParam greedy;
    greedy.num = {1};
    CHECK_STATUS(demo::RunOnce(greedy, {{probs}, {prob, token}}, context, stream));
    correct = demo::Holds<int32_t>(token, {likeliest});

    atb::infer::TopkToppSamplingParam param;
    param.topk = 2;
    atb::Operation *sample = nullptr;
    CHECK_STATUS(atb::CreateOperation(param, &sample));
    for (int step = 0; step < 8; ++step) {
        // Setup fixes the draw, so a new one takes a new seed.
        CHECK_STATUS(atb::CloneOperationParam(sample, param));
        ++param.randSeed;
        CHECK_STATUS(atb::UpdateOperationParam(sample, param));
        void *workspace = nullptr;
        CHECK_STATUS(demo::Launch(*sample, {{probs, topp}, {token, prob}}, context, workspace));
        CHECK_STATUS(aclrtSynchronizeStream(stream));
        CHECK_STATUS(demo::Free({workspace}));

        // The draw is that of glibc's generator, and the likeliest token has two thirds of what is kept.
        std::srand(step + 1);
        correct = demo::Holds<int32_t>(token, {std::rand() < RAND_MAX / 3 * 2 ? likeliest : second}) && correct;
    }
    CHECK_STATUS(atb::DestroyOperation(sample));
    return demo::Free({probs.deviceData, topp.deviceData, token.deviceData, prob.deviceData});
}

int main() { return demo::Main("Sampling", ChooseTokens); }
