#include "runtime/internal/calls.h"

#include <cinttypes>
#include <cstdio>
#include <new>
#include <utility>

namespace atb_py::runtime {

ThreadState &ThisThread()
{
    static thread_local ThreadState state;
    return state;
}

aclError Report(const Fault &fault)
{
    ThreadState &thread = ThisThread();
    std::snprintf(thread.message, sizeof(thread.message), "%s", fault.what());
    thread.hasMessage = true;
    thread.lastFaultStatus = fault.status;
    thread.lastError = fault.code == ACL_SUCCESS ? ACL_ERROR_RT_FAILURE : fault.code;
    return thread.lastError;
}

aclError ReportException(const char *call)
{
    const std::string prefix = std::string(call) + ": ";
    try {
        throw;
    } catch (const Fault &fault) {
        return Report(Fault(fault.code, prefix + fault.what(), fault.status));
    } catch (const std::bad_alloc &) {
        return Report(Fault(ACL_ERROR_BAD_ALLOC, prefix + "the host is out of memory"));
    } catch (const std::exception &error) {
        return Report(Fault(ACL_ERROR_INTERNAL_ERROR, prefix + error.what()));
    }
}

void CheckRange(const char *name, int64_t value, int64_t last, aclError code)
{
    if (value < 0 || value > last) {
        throw Fault(code, std::string(name) + " is " + std::to_string(value) + "; use 0 to " + std::to_string(last));
    }
}

std::string Hex(const void *address)
{
    char text[24];
    std::snprintf(text, sizeof(text), "0x%" PRIxPTR, reinterpret_cast<uintptr_t>(address));
    return text;
}

} // namespace atb_py::runtime

using namespace atb_py::runtime;

const char *aclGetRecentErrMsg()
{
    ThreadState &thread = ThisThread();
    return std::exchange(thread.hasMessage, false) ? thread.message : nullptr;
}

aclError aclrtGetLastError(aclrtLastErrLevel level)
{
    return Call(__func__, [&] {
        CheckRange("level", level, ACL_RT_THREAD_LEVEL);
        return std::exchange(ThisThread().lastError, ACL_SUCCESS);
    });
}
