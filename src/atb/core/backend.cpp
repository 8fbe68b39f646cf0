// The host's answers to the parts of atb_py/ext.h that concern the runtime.
#include "atb_py/ext.h"
#include "comm/waiting.h"
#include "runtime/memory.h"
#include "runtime/tasks.h"
#include "runtime/thread_pool.h"
#include "simd/isa.h"

namespace atb_py {

BackendInfo GetBackendInfo()
{
    return {"host", simd::InstructionSetName(), runtime::ThreadCount(), !runtime::DeviceIsOpaque()};
}

atb::Status SynchronizeStream(aclrtStream stream)
{
    if (aclrtSynchronizeStream(stream) == ACL_SUCCESS) {
        return atb::NO_ERROR;
    }
    const char *text = aclGetRecentErrMsg();
    const atb::Status cause = runtime::LastFaultStatus();
    return ReportError(cause != atb::NO_ERROR ? cause : atb::ERROR_RT_FAIL, text != nullptr ? text : "");
}

void SetInterruptCheck(bool (*check)()) { comm::SetInterruptCheck(check); }

WaitingScope::WaitingScope() : outer_(runtime::SetCallerWaits(true)) {}
WaitingScope::~WaitingScope() { runtime::SetCallerWaits(outer_); }

} // namespace atb_py
