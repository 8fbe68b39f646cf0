// The Ascend build's answers to atb_py/ext.h and atb_py/unused_input.h.
#include <stdexcept>
#include <utility>

#include "atb_py/ext.h"
#include "atb_py/unused_input.h"

namespace atb_py {
namespace {

thread_local std::string g_lastError;

} // namespace

BackendInfo GetBackendInfo() { return {"ascend", "", 0, false}; }

/// ATB has no call that returns an error's text. Ours is given once, lest it be taken for a later failure's.
std::string GetLastErrorMessage()
{
    return !g_lastError.empty() ? std::exchange(g_lastError, {})
                                : "ATB gives the reason only in its log, which ASCEND_SLOG_PRINT_TO_STDOUT=1 prints "
                                  "(before CANN 8.3, ASDOPS_LOG_TO_STDOUT=1)";
}

atb::Status ReportError(atb::Status status, const std::string &message)
{
    g_lastError = message;
    return status;
}

atb::Status SynchronizeStream(aclrtStream stream)
{
    const aclError code = aclrtSynchronizeStream(stream);
    if (code == ACL_SUCCESS) {
        return atb::NO_ERROR;
    }
    const char *text = aclGetRecentErrMsg();
    return ReportError(atb::ERROR_RT_FAIL, "queued work failed with ACL error " + std::to_string(code) +
                                               (text != nullptr && *text != '\0' ? std::string(": ") + text : ""));
}

void SetInterruptCheck(bool (*)()) {}

void RefuseUnusedInput(atb::Operation &) {}

WaitingScope::WaitingScope() : outer_(false) {}
WaitingScope::~WaitingScope() { static_cast<void>(outer_); }

uint64_t StartProfile()
{
    throw std::runtime_error("the profiler needs the host backend, but this build runs on an NPU; use CANN's msprof");
}

std::vector<ProfileEvent> StopProfile(uint64_t) { return {}; }

} // namespace atb_py
