// Addcustom on the kernel side: its shape rule, and the choice of kernel.
#include <mki/base/operation_base.h>
#include <mki_loader/op_register.h>

namespace AsdOps {

class AddcustomOperation : public OperationBase {
public:
    explicit AddcustomOperation(const std::string &opName) noexcept : OperationBase(opName) {}

    int64_t GetInputNum(const Any & /*specificParam*/) const override { return 2; }

    Kernel *GetBestKernel(const LaunchParam &launchParam) const override
    {
        return IsConsistent(launchParam) ? GetKernelByName("AddcustomKernel") : nullptr;
    }

protected:
    Status InferShapeImpl(const LaunchParam &launchParam, SVector<Tensor> &outTensors) const override
    {
        outTensors[0].desc = launchParam.GetInTensor(0).desc;
        return Status::OkStatus();
    }
};

REG_OPERATION(AddcustomOperation);

} // namespace AsdOps
