// Owners for the runtime's and ATB's handles.
#pragma once

#include <memory>

#include "atb/context.h"
#include "python/common.h"

namespace atb_py::python {

/// The calling thread's device. A thread that has chosen none gets device 0.
int CurrentDevice();

/// Whether kernels can work on ordinary host memory, so that arrays need no copy on the device.
bool BorrowsHostMemory();

/// Makes a runtime context current for a scope. CANN serves a handle only in the context that made it, whereas Python
/// may use or collect an object on any thread. Null does nothing.
class RuntimeScope {
public:
    explicit RuntimeScope(aclrtContext context);
    ~RuntimeScope();
    RuntimeScope(const RuntimeScope &) = delete;
    RuntimeScope &operator=(const RuntimeScope &) = delete;

private:
    aclrtContext outer_ = nullptr;
};

struct Releaser {
    Releaser() = default;
    explicit Releaser(aclError (*function)(void *));
    void operator()(void *handle) const;

    aclError (*release)(void *) = nullptr;
    aclrtContext context = nullptr; ///< The one that made the handle; null on the host, where any will do.
};

/// Device memory, a stream or an event.
using Handle = std::unique_ptr<void, Releaser>;

inline RuntimeScope ScopeOf(const Handle &handle) { return RuntimeScope(handle.get_deleter().context); }
RuntimeScope ScopeOf(const std::shared_ptr<atb::Context> &context);

Handle AllocateOnDevice(uint64_t size);

Handle CreateStream();
Handle CreateEvent(bool orders);
std::shared_ptr<atb::Context> CreateContext();

/// Polls until the stream is idle, and throws if a signal handler does. Needs the GIL, which it releases.
void WaitInterruptibly(aclrtStream stream);

/// Device memory with a descriptor: what a Tensor holds.
struct Buffer {
    explicit Buffer(const atb::TensorDesc &tensorDesc);
    Buffer(const atb::TensorDesc &tensorDesc, uintptr_t address, int deviceId, py::object memoryOwner);

    atb::TensorDesc desc;
    uint64_t size;
    int device;
    Handle memory;
    py::object owner; ///< In place of `memory`, if that is borrowed.
    void *data;
};

void DefineDevice(py::module_ &module);

} // namespace atb_py::python
