// The host's answers to the parts of atb_py/ext.h that concern the runtime.
#include <numeric>

#include "atb/operation/operation_base.h"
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

atb::Status SynchronizeStream(aclrtStream stream) { return StatusOfWait(aclrtSynchronizeStream(stream)); }

atb::Status StatusOfWait(aclError code)
{
    if (code == ACL_SUCCESS) {
        return atb::NO_ERROR;
    }
    const char *text = aclGetRecentErrMsg();
    const atb::Status cause = runtime::LastFaultStatus();
    return ReportError(cause != atb::NO_ERROR ? cause : atb::ERROR_RT_FAIL, text != nullptr ? text : "");
}

aclError QueueCopy(void *target, const void *source, size_t bytes, aclrtStream stream)
{
    return runtime::EnqueueCopy(stream, target, source, bytes);
}

aclError AbandonStream(aclrtStream stream) { return runtime::AbandonStream(stream); }
bool PrintUnreportedFaults() { return runtime::PrintUnannouncedFaults(); }

std::vector<uint32_t> OutputsToClear(const atb::Operation &operation)
{
    if (const auto *base = dynamic_cast<const atb::OperationBase *>(&operation); base != nullptr && base->LastPlan()) {
        return base->LastPlan()->outputsToClear;
    }
    std::vector<uint32_t> all(dynamic_cast<const WritesWholeOutputs *>(&operation) ? 0 : operation.GetOutputNum());
    std::iota(all.begin(), all.end(), 0);
    return all;
}

void SetInterruptCheck(bool (*check)()) { comm::SetInterruptCheck(check); }

WaitingScope::WaitingScope() : outer_(runtime::SetCallerWaits(true)) {}
WaitingScope::~WaitingScope() { runtime::SetCallerWaits(outer_); }

} // namespace atb_py
