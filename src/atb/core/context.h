// The Context that CreateContext makes.
#pragma once

#include "atb/context.h"

namespace atb {

class HostContext final : public Context {
public:
    Status SetExecuteStream(aclrtStream stream) override;
    aclrtStream GetExecuteStream() const override { return streams_[0]; }
    Status SetAsyncTilingCopyStatus(bool enable) override;
    bool GetAsyncTilingCopyStatus() const override { return asyncTilingCopy_; }
    Status SetExecuteStreams(const std::vector<aclrtStream> &streams) override;
    std::vector<aclrtStream> GetExecuteStreams() override { return streams_; }
    Status SetExecuteType(ExecuteType type) override;
    ExecuteType GetExecuteType() override;
    Status SetLaunchMode(LaunchMode mode) override;
    LaunchMode GetLaunchMode() override { return launchMode_; }

    /// Throws unless the stream of this id is set and alive.
    aclrtStream RequireStream(uint32_t streamId) const;

private:
    std::vector<aclrtStream> streams_{nullptr};
    bool asyncTilingCopy_ = false;
    LaunchMode launchMode_ = KERNEL_LAUNCH_MODE;
};

} // namespace atb
