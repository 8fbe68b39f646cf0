// The transport that needs nothing installed, for threads and processes of one host.
#pragma once

#include <memory>

#include "comm/segment.h"
#include "comm/transport.h"

namespace atb_py::comm {

/// `rank` has its seat in `segment`.
std::unique_ptr<Transport> MakeSharedMemoryTransport(std::shared_ptr<Segment> segment, int rank,
                                                     const Patience &patience);

} // namespace atb_py::comm
