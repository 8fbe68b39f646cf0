// The host side of Addcustom's kernel: what it supports, and its tiling.
#include <mki/base/kernel_base.h>
#include <mki_loader/op_register.h>

#include "asdops/params/params.h"
#include "kernels/addcustom/tiling/addcustom_tiling.h"
#include "kernels/addcustom/tiling/tiling_data.h"

namespace AsdOps {

class AddcustomKernel : public KernelBase {
public:
    AddcustomKernel(const std::string &kernelName, const BinHandle *handle) noexcept : KernelBase(kernelName, handle) {}

    bool CanSupport(const LaunchParam &launchParam) const override
    {
        MKI_CHECK(launchParam.GetParam().Type() == typeid(OpParam::Addcustom), "the parameter is no OpParam::Addcustom",
                  return false);
        const Tensor &x = launchParam.GetInTensor(0);
        for (const Tensor *tensor : {&x, &launchParam.GetInTensor(1), &launchParam.GetOutTensor(0)}) {
            const TensorDesc &desc = tensor->desc;
            MKI_CHECK(desc.dtype == TENSOR_DTYPE_INT32 && desc.format == TENSOR_FORMAT_ND && desc.dims == x.desc.dims,
                      "every tensor must be int32, ND and of one shape, but one is " << tensor->ToString(),
                      return false);
        }
        return true;
    }

    uint64_t GetTilingSize(const LaunchParam & /*launchParam*/) const override { return sizeof(AddcustomTilingData); }

    Status InitImpl(const LaunchParam &launchParam) override { return AddcustomTiling(launchParam, kernelInfo_); }
};

REG_KERNEL_BASE(AddcustomKernel);

} // namespace AsdOps
