#include "atb/core/context.h"

#include "atb/utils/error.h"
#include "atb_py/ext.h"
#include "runtime/tasks.h"

namespace atb {
namespace {

thread_local ExecuteType g_executeType = EXECUTE_NORMAL;

Status Refuse(const std::string &message) { return atb_py::ReportError(ERROR_INVALID_PARAM, message); }

} // namespace

Status HostContext::SetExecuteStream(aclrtStream stream)
{
    streams_[0] = stream;
    return NO_ERROR;
}

Status HostContext::SetAsyncTilingCopyStatus(bool enable)
{
    asyncTilingCopy_ = enable;
    return NO_ERROR;
}

Status HostContext::SetExecuteStreams(const std::vector<aclrtStream> &streams)
{
    if (streams.empty()) {
        return Refuse("SetExecuteStreams: the list is empty; give at least one stream");
    }
    streams_ = streams;
    return NO_ERROR;
}

Status HostContext::SetExecuteType(ExecuteType type)
{
    if (type < EXECUTE_NORMAL || type > EXECUTE_LAUNCH) {
        return Refuse(Format("SetExecuteType: got {}; use EXECUTE_NORMAL, EXECUTE_PRELAUNCH or EXECUTE_LAUNCH", type));
    }
    g_executeType = type;
    return NO_ERROR;
}

ExecuteType HostContext::GetExecuteType() { return g_executeType; }

Status HostContext::SetLaunchMode(LaunchMode mode)
{
    if (mode != KERNEL_LAUNCH_MODE && mode != GRAPH_LAUNCH_MODE) {
        return Refuse(Format("SetLaunchMode: got {}; use KERNEL_LAUNCH_MODE or GRAPH_LAUNCH_MODE", mode));
    }
    launchMode_ = mode;
    return NO_ERROR;
}

aclrtStream HostContext::RequireStream(uint32_t streamId) const
{
    ATB_REQUIRE(streamId < streams_.size(), ERROR_INVALID_PARAM,
                "stream id {} is out of range: the context has {}; give it more with SetExecuteStreams", streamId,
                streams_.size());
    aclrtStream stream = streams_[streamId];
    ATB_REQUIRE(stream != nullptr, ERROR_INVALID_PARAM,
                "the context's stream {} is null; set one with SetExecuteStream", streamId);
    ATB_REQUIRE(atb_py::runtime::IsLiveStream(stream), ERROR_INVALID_PARAM,
                "the context's stream {} was destroyed, or is no stream; set a live one", streamId);
    return stream;
}

Status CreateContext(Context **context)
{
    return Guard("CreateContext", ERROR_INTERNAL_ERROR, [&] {
        ATB_REQUIRE(context != nullptr, ERROR_INVALID_PARAM, "the result pointer is null");
        int32_t device = 0;
        ATB_REQUIRE(aclrtGetDevice(&device) == ACL_SUCCESS, ERROR_RT_FAIL,
                    "this thread has no device; call aclrtSetDevice first");
        atb_py::GetBackendInfo(); // A bad ATB_ISA shows here rather than inside the first kernel.
        *context = new HostContext;
    });
}

// Tilings stay in host memory, so the two overloads that size or supply their pools only check their arguments.
Status CreateContext(Context **context, const std::function<void *(size_t)> &alloc,
                     const std::function<void(void *)> &dealloc)
{
    if (static_cast<bool>(alloc) != static_cast<bool>(dealloc)) {
        return Refuse("CreateContext: give both alloc and dealloc, or neither");
    }
    return CreateContext(context);
}

Status CreateContext(Context **context, uint32_t hostTilingBlockNum, uint32_t deviceTilingBlockNum)
{
    if (hostTilingBlockNum < 128 || hostTilingBlockNum > 1024) {
        return Refuse(Format("CreateContext: hostTilingBlockNum is {}; use 128 to 1024", hostTilingBlockNum));
    }
    if (deviceTilingBlockNum < 32 || deviceTilingBlockNum > 1024) {
        return Refuse(Format("CreateContext: deviceTilingBlockNum is {}; use 32 to 1024", deviceTilingBlockNum));
    }
    return CreateContext(context);
}

Status DestroyContext(Context *context)
{
    delete context;
    return NO_ERROR;
}

} // namespace atb
