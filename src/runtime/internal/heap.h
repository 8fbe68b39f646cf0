// What the copy calls need to know of the heap.
#pragma once

#include <optional>

#include "runtime/memory.h"

namespace atb_py::runtime {

/// As FindAllocation, but throws if the caller has freed that memory. `name` is the argument that holds `address`.
std::optional<Allocation> FindUnfreedAllocation(const void *address, const char *name);

} // namespace atb_py::runtime
