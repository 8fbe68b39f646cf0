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

/// Device memory, a stream or an event, with the call that releases it.
using Handle = std::unique_ptr<void, aclError (*)(void *)>;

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
    Handle memory{nullptr, aclrtFree};
    py::object owner; ///< In place of `memory`, if that is borrowed.
    void *data;
};

void DefineDevice(py::module_ &module);

} // namespace atb_py::python
