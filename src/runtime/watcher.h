// How the checker of Ascend C kernels hears what the host does with device memory.
#pragma once

#include <string>

#include "runtime/memory.h"

#pragma GCC visibility push(default)
namespace atb_py::runtime {

/// Addresses are kernel addresses. Only ReadAtOnce may call the runtime; the others may come under its locks.
class HostWatcher {
public:
    virtual void Allocated(const uint8_t *begin) = 0;

    /// It was freed, and no queued work can use it any more.
    virtual void Freed(const uint8_t *begin) = 0;
    virtual void FreeRefused(const std::string &reason) = 0;

    /// A copy or a fill is about to write some of the allocation at `begin`.
    virtual void Written(const uint8_t *begin) = 0;

    /// A copy that waits for no stream is about to read these bytes.
    virtual void ReadAtOnce(const uint8_t *first, size_t bytes) = 0;

    /// The host has waited for a stream, an event or a device, or asked whether one is done.
    virtual void Synchronized() = 0;
    virtual void DeviceReset() = 0;

protected:
    ~HostWatcher() = default;
};

/// `watcher` may be null, and must otherwise live for ever.
void SetHostWatcher(HostWatcher *watcher);
HostWatcher *GetHostWatcher();

template <class... Parameters, class... Arguments>
void TellWatcher(void (HostWatcher::*event)(Parameters...), const Arguments &...arguments)
{
    if (HostWatcher *watcher = GetHostWatcher()) {
        (watcher->*event)(arguments...);
    }
}

} // namespace atb_py::runtime
#pragma GCC visibility pop
