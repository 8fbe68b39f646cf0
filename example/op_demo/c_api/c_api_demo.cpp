// Routes tokens to experts through atb_acl.h: one call creates and plans the operation, and a second one queues it.
#include "../demo_util.h"
#include "atb/atb_acl.h"

using Handle = std::unique_ptr<aclTensor, decltype(&aclDestroyTensor)>;

static Handle Describe(const atb::Tensor &tensor)
{
    const std::vector<int64_t> shape = demo::ShapeOf(tensor);
    std::vector<int64_t> strides(shape.size());
    std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies<>());
    return {aclCreateTensor(shape.data(), shape.size(), tensor.desc.dtype, strides.data(), 0, tensor.desc.format,
                            shape.data(), shape.size(), tensor.deviceData),
            aclDestroyTensor};
}

static atb::Status ChooseExperts(atb::Context *context, aclrtStream stream, bool &correct)
{
    const int32_t tokens = 3, experts = 8, chosen = 2;
    const float scale = 2.5f;

    // Token t scores 2 for expert t, 1 for expert t + 3, and -1 for the others.
    std::vector<float> logits(tokens * experts, -1), expectedWeights;
    std::vector<int32_t> expectedExperts;
    const float first = 1 / (1 + std::exp(-2.0f)), second = 1 / (1 + std::exp(-1.0f));
    for (int32_t t = 0; t < tokens; ++t) {
        logits[t * experts + t] = 2;
        logits[t * experts + t + 3] = 1;
        expectedExperts.insert(expectedExperts.end(), {t, t + 3});
        expectedWeights.insert(expectedWeights.end(),
                               {scale * first / (first + second), scale * second / (first + second)});
    }

    atb::Tensor x, bias, weights, indices, halfWeights;
    CHECK_STATUS(CreateTensorFromVector(context, stream, logits, ACL_FLOAT16, ACL_FORMAT_ND, {tokens, experts}, x));
    CHECK_STATUS(CreateTensorFromVector(context, stream, std::vector<float>(experts), ACL_FLOAT16, ACL_FORMAT_ND,
                                        {experts}, bias));
    CHECK_STATUS(CreateTensor(ACL_FLOAT, ACL_FORMAT_ND, {tokens, chosen}, weights));
    CHECK_STATUS(CreateTensor(ACL_INT32, ACL_FORMAT_ND, {tokens, chosen}, indices));

    // The handles are needed only for this call. `op` must start as null, or it is taken for an operation to reuse.
    atb::Operation *op = nullptr;
    uint64_t workspaceSize = 0;
    CHECK_STATUS(AtbFusedAddTopkDivGetWorkspaceSize(
        Describe(x).get(), Describe(bias).get(), nullptr, nullptr, /*groupNum=*/1, /*groupTopk=*/1, /*n=*/1, chosen,
        atb::infer::ACTIVATION_SIGMOID, /*isNorm=*/true, scale, /*enableExpertMapping=*/false, Describe(weights).get(),
        Describe(indices).get(), &workspaceSize, &op, context));
    void *workspace = nullptr;
    if (workspaceSize > 0) {
        CHECK_STATUS(aclrtMalloc(&workspace, workspaceSize, ACL_MEM_MALLOC_HUGE_FIRST));
    }
    CHECK_STATUS(AtbFusedAddTopkDiv(workspace, workspaceSize, op, context));
    CHECK_STATUS(aclrtSynchronizeStream(stream));
    CHECK_STATUS(atb::DestroyOperation(op));

    CHECK_STATUS(CastOp(context, stream, weights, ACL_FLOAT16, halfWeights));
    correct = demo::Holds(indices, expectedExperts) &&
              demo::HoldsNearly(context, stream, halfWeights, expectedWeights, 0x1p-9f);
    return demo::Free(
        {x.deviceData, bias.deviceData, weights.deviceData, indices.deviceData, halfWeights.deviceData, workspace});
}

int main() { return demo::Main("C API", ChooseExperts); }
