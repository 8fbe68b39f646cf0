// How ranks on one host find each other without a launcher.
#pragma once

#include <memory>

#include "comm/transport.h"

namespace atb_py::comm {

/// Waits for the other ranks that come with this `key`, and joins them through shared memory. They are threads of this
/// process or, unless `threadsOnly`, processes of this job: those with the same ATB_SHARE_MEMORY_NAME_SUFFIX, or else
/// one process and its children.
std::unique_ptr<Transport> MeetOnThisHost(const std::string &key, int rank, int size, bool threadsOnly);

} // namespace atb_py::comm
