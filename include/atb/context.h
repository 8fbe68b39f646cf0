// The streams and modes with which operations execute.
#pragma once

#include "atb/types.h"

#pragma GCC visibility push(default)
namespace atb {

enum ExecuteType : int {
    EXECUTE_NORMAL,
    EXECUTE_PRELAUNCH, ///< Execute checks the pack and binds its addresses.
    EXECUTE_LAUNCH,    ///< Execute queues what was bound.
};

enum LaunchMode : int {
    KERNEL_LAUNCH_MODE,
    GRAPH_LAUNCH_MODE, ///< An operation's first Execute fixes its descriptors and workspace.
};

class Context {
public:
    virtual ~Context() = default;

    /// Sets stream 0. The context does not own it.
    virtual Status SetExecuteStream(aclrtStream stream) = 0;
    virtual aclrtStream GetExecuteStream() const = 0;
    virtual Status SetAsyncTilingCopyStatus(bool enable) = 0;
    virtual bool GetAsyncTilingCopyStatus() const = 0;
    /// Replaces all the streams, which operations select by SetExecuteStreamId.
    virtual Status SetExecuteStreams(const std::vector<aclrtStream> &streams) = 0;
    virtual std::vector<aclrtStream> GetExecuteStreams() = 0;
    /// Applies to the calling thread, in every context.
    virtual Status SetExecuteType(ExecuteType type) = 0;
    virtual ExecuteType GetExecuteType() = 0;
    virtual Status SetLaunchMode(LaunchMode mode) = 0;
    virtual LaunchMode GetLaunchMode() = 0;
};

/// Needs a device selected on the calling thread.
Status CreateContext(Context **context);
/// The callbacks would supply the device's tiling pool. Give both or neither.
Status CreateContext(Context **context, const std::function<void *(size_t)> &alloc,
                     const std::function<void(void *)> &dealloc);
/// The tiling pools' sizes: 128 to 1024 host blocks, 32 to 1024 device blocks.
Status CreateContext(Context **context, uint32_t hostTilingBlockNum, uint32_t deviceTilingBlockNum);
Status DestroyContext(Context *context);

} // namespace atb
#pragma GCC visibility pop
