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

namespace {

/// Allocates nothing, since the failure may be that memory has run out.
aclError Keep(const char *call, const char *text, aclError code, int32_t status = 0)
{
    ThreadState &thread = ThisThread();
    std::snprintf(thread.message, sizeof(thread.message), "%s%s%s", call, *call != '\0' ? ": " : "", text);
    thread.hasMessage = true;
    thread.lastFaultStatus = status;
    thread.lastError = code == ACL_SUCCESS ? ACL_ERROR_RT_FAILURE : code;
    return thread.lastError;
}

} // namespace

aclError Report(const Fault &fault) { return Keep("", fault.what(), fault.code, fault.status); }

aclError ReportException(const char *call)
{
    try {
        throw;
    } catch (const Fault &fault) {
        return Keep(call, fault.what(), fault.code, fault.status);
    } catch (const std::bad_alloc &) {
        return Keep(call, "the host is out of memory", ACL_ERROR_BAD_ALLOC);
    } catch (const std::exception &error) {
        return Keep(call, error.what(), ACL_ERROR_INTERNAL_ERROR);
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
