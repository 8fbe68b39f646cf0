// What every ACL call shares: the calling thread's state, and the turning of a Fault into a code with text.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/fault.h"

namespace atb_py::runtime {

constexpr int32_t DEVICE_COUNT = 8;

/// Trivially destructible, so that calls still work from static destructors.
struct ThreadState {
    aclrtContext context;
    aclrtContext heldDefaultContexts[DEVICE_COUNT];
    bool callerWaits;
    aclError lastError;
    int32_t lastFaultStatus;
    bool hasMessage;
    char message[8192];
};

ThreadState &ThisThread();

/// Leaves the fault's text for aclGetRecentErrMsg and returns its code.
aclError Report(const Fault &fault);

/// Reports the exception in flight as a failure of `call`.
ACL_FUNC_VISIBILITY aclError ReportException(const char *call);

/// Runs the body of a public call, which returns a code or throws.
template <class Body> aclError Call(const char *name, const Body &body)
{
    try {
        return body();
    } catch (const std::exception &) {
        return ReportException(name);
    }
}

/// The place for a result, which must not be null.
template <class T> T &Out(T *pointer, const char *name)
{
    if (pointer == nullptr) {
        throw Fault(ACL_ERROR_INVALID_PARAM, std::string(name) + " is null; pass the address of a variable");
    }
    return *pointer;
}

/// Checks an argument whose valid values run from 0 to `last`.
void CheckRange(const char *name, int64_t value, int64_t last, aclError code = ACL_ERROR_INVALID_PARAM);

std::string Hex(const void *address);

} // namespace atb_py::runtime
