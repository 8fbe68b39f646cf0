// One operator from start to end: z = x + y, by Addcustom's Ascend C kernel.
#include "../demo_util.h"

int main()
{
    atb::Context *context = nullptr;
    aclrtStream stream = nullptr;
    CHECK_STATUS(aclInit(nullptr));
    CHECK_STATUS(aclrtSetDevice(0));
    CHECK_STATUS(aclrtCreateStream(&stream));
    CHECK_STATUS(atb::CreateContext(&context));
    CHECK_STATUS(context->SetExecuteStream(stream));

    // An odd size leaves the kernel a partial last tile.
    const std::vector<int64_t> shape = {37, 1021};
    std::vector<int32_t> xValues, yValues, sums;
    for (int32_t i = 0; i < shape[0] * shape[1]; ++i) {
        xValues.push_back(i * 7919 % 10007);
        yValues.push_back(500 - 3 * i);
        sums.push_back(xValues.back() + yValues.back());
    }
    atb::Tensor x, y, z;
    CHECK_STATUS(CreateTensorFromVector(context, stream, xValues, ACL_INT32, ACL_FORMAT_ND, shape, x));
    CHECK_STATUS(CreateTensorFromVector(context, stream, yValues, ACL_INT32, ACL_FORMAT_ND, shape, y));
    CHECK_STATUS(CreateTensor(ACL_INT32, ACL_FORMAT_ND, shape, z));
    const atb::VariantPack pack{{x, y}, {z}};

    // Setup plans the work and says how much scratch memory it needs. Execute only queues it.
    atb::Operation *add = nullptr;
    uint64_t workspaceSize = 0;
    void *workspace = nullptr;
    CHECK_STATUS(atb::CreateOperation(atb::infer::AddcustomParam(), &add));
    CHECK_STATUS(add->Setup(pack, workspaceSize, context));
    if (workspaceSize > 0) {
        CHECK_STATUS(aclrtMalloc(&workspace, workspaceSize, ACL_MEM_MALLOC_HUGE_FIRST));
    }
    CHECK_STATUS(add->Execute(pack, static_cast<uint8_t *>(workspace), workspaceSize, context));
    CHECK_STATUS(aclrtSynchronizeStream(stream));
    const bool correct = demo::Holds(z, sums);

    CHECK_STATUS(demo::Free({x.deviceData, y.deviceData, z.deviceData, workspace}));
    CHECK_STATUS(atb::DestroyOperation(add));
    CHECK_STATUS(aclrtDestroyStream(stream));
    CHECK_STATUS(atb::DestroyContext(context));
    CHECK_STATUS(aclFinalize());
    std::cout << (correct ? "Addcustom demo success!" : "Addcustom demo failed") << std::endl;
    return correct ? 0 : 1;
}
