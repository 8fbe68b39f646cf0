// The kernel side of an operator: its shape rule, and the choice among its kernels.
#pragma once

#include "mki/base/kernel_base.h"
#include "mki/op_desc.h"

#pragma GCC visibility push(default)
namespace Mki {

/// One instance serves every caller, so it keeps no state.
class OperationBase {
public:
    explicit OperationBase(const std::string &opName) noexcept : name_(opName) {}
    virtual ~OperationBase() = default;

    const std::string &GetName() const { return name_; }
    virtual int64_t GetInputNum(const Any & /*specificParam*/) const { return 1; }
    virtual int64_t GetOutputNum(const Any & /*specificParam*/) const { return 1; }

    /// The caller owns the result; null if no kernel fits.
    virtual Kernel *GetBestKernel(const LaunchParam &launchParam) const = 0;

    /// Checks the input count, then gives `outTensors` their number and descriptors.
    Status InferShape(const LaunchParam &launchParam, SVector<Tensor> &outTensors) const;
    /// Whether the counts are right and the outputs are as inferred.
    bool IsConsistent(const LaunchParam &launchParam) const;
    /// A fresh instance of one of this operation's kernels, or null.
    Kernel *GetKernelByName(const std::string &kernelName) const;

protected:
    /// `outTensors` arrives with its size set.
    virtual Status InferShapeImpl(const LaunchParam &launchParam, SVector<Tensor> &outTensors) const = 0;

private:
    friend class Registry;

    std::string name_;
    const Registry *registry_ = nullptr;
};

} // namespace Mki
#pragma GCC visibility pop
