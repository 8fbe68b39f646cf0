#include <mki_loader/op_register.h>

#include "ramp.h"

namespace AtbOps {

class RampKernel : public KernelBase {
public:
    using KernelBase::KernelBase;

    bool CanSupport(const LaunchParam &launchParam) const override
    {
        MKI_CHECK(launchParam.GetInTensor(0).desc.dims.size() == 1, "x must be flat", return false);
        return true;
    }

    uint64_t GetTilingSize(const LaunchParam &) const override { return sizeof(RampTiling); }

    Status InitImpl(const LaunchParam &launchParam) override
    {
        const auto &param = launchParam.GetParam<RampParam>();
        reinterpret_cast<RampTiling *>(kernelInfo_.GetTilingHostAddr())->length =
            static_cast<int32_t>(launchParam.GetInTensor(0).Numel());
        kernelInfo_.SetBlockDim(1);
        kernelInfo_.SetTilingId(param.tilingKey);
        kernelInfo_.AddConstTensorData<int32_t>(1, {param.step});
        kernelInfo_.GetScratchSizes() = MiniVector<uint64_t>(param.extraScratch ? 2 : 1, sizeof(int32_t));
        kernelInfo_.SetMemsetInfo(3, sizeof(int32_t));
        return Status::OkStatus();
    }
};
REG_KERNEL_BASE(RampKernel);

using UnbuiltKernel = RampKernel;
REG_KERNEL_BASE(UnbuiltKernel);

class RampOperation : public OperationBase {
public:
    using OperationBase::OperationBase;

    Kernel *GetBestKernel(const LaunchParam &launchParam) const override
    {
        return GetKernelByName(launchParam.GetParam<RampParam>().kernel);
    }

    Status InferShapeImpl(const LaunchParam &launchParam, SVector<Tensor> &outTensors) const override
    {
        outTensors[0].desc = launchParam.GetInTensor(0).desc;
        return Status::OkStatus();
    }
};
REG_OPERATION(RampOperation);

} // namespace AtbOps
